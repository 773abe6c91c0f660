//! ROCr from apt packages, which are downloaded with private state and unpacked, never installed.

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Install, store};
use crate::shell::{Run, find_program};

const LIBRARY: &str = "libhsa-runtime64-1";
const HEADERS: &str = "libhsa-runtime-dev";
const UNSTABLE: &str = "Debian unstable and experimental";
const DEBIAN_KEYS: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Packages to unpack beside ROCr.
#[derive(Default)]
pub struct Extras {
    /// Of ROCr's own release, with what they depend on.
    pub rocm: &'static [&'static str],
    /// Of ROCr's own release, without what they depend on.
    pub rocm_alone: &'static [&'static str],
    /// Of any version, with what they depend on.
    pub others: &'static [&'static str],
}

/// The distribution's own ROCr, with whichever of its dependencies the system lacks.
pub fn install_own(folder: &Path, version: Option<&str>) -> Result<Install> {
    let source = "this distribution's packages";
    let install = || Apt::new(folder, source, None)?.unpack(version, &Extras::default());
    install().context(source)
}

/// A newer ROCr from the Debian mirror that the system uses, with all that it needs down to the C
/// library.
pub fn install_unstable(folder: &Path, version: &str, extras: &Extras) -> Result<Install> {
    let install = || {
        let mut install = Apt::unstable(folder)?.unpack(Some(version), extras)?;
        let mut files = fs::read_dir(&install.libraries)?.flatten();
        let loader =
            files.find(|file| file.file_name().as_encoded_bytes().starts_with(b"ld-linux"));
        install.loader = Some(loader.context("the packages hold no dynamic loader")?.path());
        anyhow::Ok(install)
    };
    install().context(UNSTABLE)
}

/// One package of that source, without what it depends on.
pub fn unpack_from_unstable(folder: &Path, package: &str, version: &str) -> Result<()> {
    let unpack = || {
        let apt = Apt::unstable(folder)?;
        let version = apt.offer(package, Some(version))?;
        apt.tool("apt-get").arg("download").arg(format!("{package}={version}")).run_aside()?;
        apt.extract()
    };
    unpack().context(UNSTABLE)
}

struct Apt<'a> {
    folder: &'a Path,
    source: &'a str,
    state: PathBuf,
}

impl<'a> Apt<'a> {
    /// Fetches the package lists. With `sources` in place of the system's, nothing counts as
    /// installed.
    fn new(folder: &'a Path, source: &'a str, sources: Option<&str>) -> Result<Self> {
        ensure!(find_program("apt-get").is_some(), "there is no apt-get");
        eprintln!("Looking in {source}");
        let apt = Self { folder, source, state: folder.join("apt") };
        for name in ["cache/archives/partial", "no-sources"] {
            fs::create_dir_all(apt.state.join(name))?;
        }
        let state = apt.state.display();
        // The system's hooks would act on the system's own state.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
        let mut settings = hooks.map(|hook| format!("#clear APT::Update::{hook};\n")).concat();
        settings += "Debug::NoLocking \"true\";\n";
        settings += "#clear Acquire::IndexTargets::deb::DEP-11;\n";
        // The lists are slow to fetch, so all installs from one source share them.
        let lists = store().join(if sources.is_some() { "lists/unstable" } else { "lists/own" });
        fs::create_dir_all(lists.join("partial"))?;
        let lists = lists.display();
        settings += &format!("Dir::State::Lists \"{lists}\";\n");
        settings += &format!("Dir::Cache::pkgcache \"{lists}.bin\";\n");
        settings += &format!("Dir::Cache::srcpkgcache \"{lists}-sources.bin\";\n");
        let mut places = vec![("Cache", "cache")];
        if let Some(sources) = sources {
            fs::write(apt.state.join("sources.list"), sources)?;
            fs::write(apt.state.join("status"), "")?;
            places.extend([
                ("Etc::SourceList", "sources.list"),
                ("Etc::SourceParts", "no-sources"),
                ("State::Status", "status"),
            ]);
        }
        settings
            .extend(places.iter().map(|(key, name)| format!("Dir::{key} \"{state}/{name}\";\n")));
        fs::write(apt.state.join("apt.conf"), settings)?;
        // An unrelated source may be out of reach. If ours is, no package is found below.
        let _ = apt.tool("apt-get").arg("update").run_aside();
        Ok(apt)
    }

    fn unstable(folder: &'a Path) -> Result<Self> {
        let mut query = Apt::new(folder, UNSTABLE, None)?.tool("apt-get");
        let mirrors =
            query.args(["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]).text()?;
        let mirror = mirrors.lines().next().context("this system uses no Debian mirror")?;
        let suites = ["sid", "experimental"]
            .map(|suite| format!("deb [signed-by={DEBIAN_KEYS}] {mirror} {suite} main\n"));
        Self::new(folder, UNSTABLE, Some(&suites.concat()))
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.arg("--config-file").arg(self.state.join("apt.conf")).current_dir(self.archives());
        command
    }

    fn archives(&self) -> PathBuf {
        self.state.join("cache/archives")
    }

    /// The full version of `package` that is `wanted`.
    fn offer(&self, package: &str, wanted: Option<&str>) -> Result<String> {
        let offers = self.tool("apt-cache").args(["madison", package]).text()?;
        let mut versions = offers.lines().filter_map(|line| Some(line.split('|').nth(1)?.trim()));
        let suits = |version: &&str| wanted.is_none_or(|wanted| is_release_of(version, wanted));
        (versions.find(suits).map(String::from))
            .with_context(|| format!("no {package} of version {}", wanted.unwrap_or("any")))
    }

    /// Unpacks what has been downloaded, and removes the state.
    fn extract(&self) -> Result<()> {
        for package in fs::read_dir(self.archives())?.flatten().map(|entry| entry.path()) {
            if package.extension().is_some_and(|extension| extension == "deb") {
                Command::new("dpkg").arg("--extract").arg(package).arg(self.folder).run_aside()?;
            }
        }
        Ok(fs::remove_dir_all(&self.state)?)
    }

    /// Each package as `NAME=VERSION`, in its build of `release`.
    fn pin(&self, first: &str, others: &[&str], release: &str) -> Result<Vec<String>> {
        let pin = |package| Ok(format!("{package}={}", self.offer(package, Some(release))?));
        [first].iter().chain(others).copied().map(pin).collect()
    }

    fn unpack(self, wanted: Option<&str>, extras: &Extras) -> Result<Install> {
        let offer = self.offer(LIBRARY, wanted)?;
        let release = upstream(&offer);
        eprintln!("Unpacking ROCr {release} into {}", self.folder.display());
        let download =
            ["install", "--yes", "--download-only", "--reinstall", "--no-install-recommends"];
        let whole = self.pin(LIBRARY, extras.rocm, release)?;
        self.tool("apt-get").args(download).args(whole).args(extras.others).run_aside()?;
        let alone = self.pin(HEADERS, extras.rocm_alone, release)?;
        self.tool("apt-get").arg("download").args(alone).run_aside()?;
        self.extract()?;
        let prefix = self.folder.join("usr");
        let libraries = prefix.join(format!("lib/{ARCH}-linux-gnu"));
        Ok(Install {
            version: release.into(),
            source: self.source.into(),
            prefix,
            libraries,
            loader: None,
        })
    }
}

/// `7.2.4` of `7.2.4+dfsg-1`.
fn upstream(version: &str) -> &str {
    version.split(['+', '-', '~']).next().unwrap_or(version)
}

fn is_release_of(version: &str, series: &str) -> bool {
    format!("{}.", upstream(version)).starts_with(&format!("{series}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_match_by_whole_numbers() {
        assert!(
            ["7", "7.2", "7.2.4"].iter().all(|series| is_release_of("7.2.4+dfsg-1~exp1", series))
        );
        assert!(!is_release_of("6.10.0-1", "6.1"));
    }
}
