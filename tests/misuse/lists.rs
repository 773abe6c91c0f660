//! Lists and declarations borrow their buffers as a tuple does, and one launch at a time has a
//! list.

use hsa::{ArgumentList, Arguments, Buffer, BufferList};

fn launch(_: impl Arguments) {}

fn read_while_listed_to_write(mut buffer: Buffer<u32>) {
    let mut list = ArgumentList::new();
    list.push(&mut buffer);
    let _ = buffer.to_vec(); //~ E0502
    launch(&mut list);
}

fn drop_while_declared(buffer: Buffer<u32>) {
    let (mut arguments, mut buffers) = (ArgumentList::new(), BufferList::new());
    buffers.push(&buffer);
    drop(buffer); //~ E0505
    let _ = arguments.using(&mut buffers);
}

fn outlive_a_range(buffer: Buffer<u32>) -> ArgumentList<'static> {
    let mut list = ArgumentList::new();
    list.push(buffer.slice(1..).unwrap());
    list //~ E0515
}

fn declare_what_is_passed(mut buffer: Buffer<u32>) {
    launch((&buffer,).using(&mut buffer)); //~ E0502
}

fn share_a_list(arguments: &ArgumentList<'_>, buffers: &BufferList<'_>) {
    launch(arguments); //~ E0277
    launch(().using(buffers)); //~ E0277
}
