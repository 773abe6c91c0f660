class DType(str):
    """The name of a type of element, such as "float32". numpy takes it as a dtype."""

    itemsize: int
