//! Which release of ROCm a copy of ROCr belongs to. ROCr itself does not know.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use flate2::read::GzDecoder;

use super::line_of;

/// Such as `7.2.4`, from the name of the `library` or from what its package has put beside it.
pub fn of(library: &Path) -> Option<String> {
    // The library is in `lib`, or in a folder such as `lib/x86_64-linux-gnu`.
    let mut prefixes =
        library.ancestors().filter(|it| it.ends_with("lib") || it.ends_with("lib64"));
    let prefix = prefixes.next().filter(|lib| library.ancestors().take(3).any(|it| it == *lib));
    let by_package =
        |prefix: &Path| by_amd(prefix).or_else(|| by_conda(prefix)).or_else(|| by_debian(prefix));
    by_name(library).or_else(|| leading_version(&by_package(prefix?.parent()?)?))
}

/// Until 7.2, AMD's builds end their names with the release, as in `libhsa-runtime64.so.1.18.70204`.
fn by_name(library: &Path) -> Option<String> {
    let number: u32 =
        library.extension()?.to_str()?.parse().ok().filter(|&number| number >= 10_000)?;
    Some(format!("{}.{}.{}", number / 10_000, number / 100 % 100, number % 100))
}

/// AMD's packages and wheels have this file.
fn by_amd(prefix: &Path) -> Option<String> {
    line_of(prefix.join(".info/version"))
}

fn by_conda(prefix: &Path) -> Option<String> {
    fs::read_dir(prefix.join("conda-meta")).ok()?.flatten().find_map(|record| {
        Some(record.file_name().to_str()?.strip_prefix("rocr-runtime-")?.to_owned())
    })
}

/// A changelog starts like `rocr-runtime (7.2.4+dfsg-1) unstable`.
fn by_debian(prefix: &Path) -> Option<String> {
    let file = File::open(prefix.join("share/doc/libhsa-runtime64-1/changelog.Debian.gz")).ok()?;
    let first = BufReader::new(GzDecoder::new(file).take(200)).lines().next()?.ok()?;
    Some(first.split_once('(')?.1.to_owned())
}

fn leading_version(text: &str) -> Option<String> {
    let version = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    version.contains('.').then(|| version.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_comes_from_the_name_or_from_the_package_beside_it() {
        let top = tempfile::tempdir().unwrap();
        let release = |name: &str| of(&top.path().join(name));
        assert_eq!(release("libhsa-runtime64.so.1.18.70204").as_deref(), Some("7.2.4"));
        assert_eq!(release("lib/libhsa-runtime64.so.1.21.0"), None);
        fs::create_dir(top.path().join(".info")).unwrap();
        fs::write(top.path().join(".info/version"), "10.0.0-125\n").unwrap();
        assert_eq!(release("lib/libhsa-runtime64.so.1.21.0").as_deref(), Some("10.0.0"));
        // A wheel's copy is not of the environment's own ROCm.
        assert_eq!(release("lib/python3.13/site-packages/torch/lib/libhsa-runtime64.so"), None);
        assert_eq!(release("lib/python3.13/site-packages/libhsa-runtime64.so"), None);
    }
}
