//! The command line of the compiler that is expanding the macro.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The options that say where dependencies are, and how code is made and linked.
const CODE_OPTIONS: [&str; 5] = ["-C", "-L", "-Z", "--target", "--sysroot"];
const OTHER_OPTIONS: [&str; 3] = ["--emit", "--extern", "--out-dir"];

/// Those options that matter here, each with its value, in their order.
pub struct Compilation(Vec<(&'static str, String)>);

impl Compilation {
    pub fn current() -> io::Result<Self> {
        let mut words = Vec::new();
        for word in env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()) {
            // Cargo passes a long command line in a file.
            match word.strip_prefix('@') {
                Some(file) => words.extend(fs::read_to_string(file)?.lines().map(String::from)),
                None => words.push(word),
            }
        }
        Ok(Self::parse(words.iter().map(String::as_str)))
    }

    fn parse<'a>(mut words: impl Iterator<Item = &'a str>) -> Self {
        let mut options = Vec::new();
        while let Some(word) = words.next() {
            let mut known = CODE_OPTIONS.into_iter().chain(OTHER_OPTIONS);
            if let Some(option) = known.find(|option| word.starts_with(option)) {
                let value = match &word[option.len()..] {
                    "" => words.next().unwrap_or_default(),
                    joined => joined.strip_prefix('=').unwrap_or(joined),
                };
                options.push((option, value.to_owned()));
            }
        }
        Self(options)
    }

    fn values(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(option, _)| *option == wanted).map(|(_, value)| value.as_str())
    }

    /// Whether it makes a program. A check, rustdoc and an editor's macro server do not.
    pub fn links(&self) -> bool {
        self.values("--emit").flat_map(|kinds| kinds.split(',')).any(|kind| kind == "link")
    }

    /// The file with the compiled code of a dependency.
    pub fn dependency(&self, name: &str) -> io::Result<&str> {
        (self.values("--extern").filter_map(|value| value.strip_prefix(name)?.strip_prefix('=')))
            .find(|file| file.ends_with(".rlib"))
            .ok_or_else(|| io::Error::other("it is not a dependency of this crate"))
    }

    /// A file beside its output, which no other compilation writes.
    pub fn side_file(&self, stem: &str, extension: &str) -> io::Result<PathBuf> {
        let folder = self.values("--out-dir").next();
        let folder = folder.ok_or_else(|| io::Error::other("the compiler has no --out-dir"))?;
        let suffix = self.values("-C").find_map(|value| value.strip_prefix("extra-filename="));
        Ok(Path::new(folder).join(format!("{stem}{}.{extension}", suffix.unwrap_or_default())))
    }

    /// The arguments with which another crate is made in the same way.
    pub fn code_options(&self) -> impl Iterator<Item = &str> {
        let names_own_files =
            |value: &str| value.starts_with("incremental=") || value.starts_with("extra-filename=");
        (self.0.iter())
            .filter(move |(option, value)| CODE_OPTIONS.contains(option) && !names_own_files(value))
            .flat_map(|(option, value)| [*option, value])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Compilation {
        Compilation::parse(line.split(' '))
    }

    #[test]
    fn the_target_the_profile_and_the_linker_carry_over() {
        let compilation = parse(
            "--crate-name sim main.rs --crate-type bin --emit=dep-info,link -C lto \
             -C extra-filename=-1f --out-dir /out --target aarch64-unknown-linux-gnu \
             -C incremental=/cache -L dependency=/out -Clink-arg=-Lold --sysroot=/rust",
        );
        assert_eq!(
            Vec::from_iter(compilation.code_options()).join(" "),
            "-C lto --target aarch64-unknown-linux-gnu -L dependency=/out -C link-arg=-Lold \
             --sysroot /rust"
        );
        assert_eq!(compilation.side_file("driver", "rs").unwrap(), Path::new("/out/driver-1f.rs"));
        assert!(compilation.links());
        assert!(!parse("--emit=dep-info,metadata").links());
    }

    #[test]
    fn a_dependency_is_found_by_its_whole_name() {
        let compilation =
            parse("--extern isa_more=a.rlib --extern isa=b.rmeta --extern isa=b.rlib");
        assert_eq!(compilation.dependency("isa").unwrap(), "b.rlib");
        assert!(compilation.dependency("is").is_err());
    }
}
