//! What `-f` names: a file, standard input as `-`, or the manifests in a directory.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use crate::error::{Error, Result};

const MAX_BYTES: u64 = 128 << 20;

pub struct Source {
    /// What errors call it.
    pub name: String,
    pub text: String,
}

/// One file, or standard input.
pub fn read(path: &Path) -> Result<Source> {
    let (name, bytes) = if path == Path::new("-") {
        ("<stdin>".to_owned(), read_bounded(io::stdin()))
    } else {
        let name = path.display().to_string();
        (name, File::open(path).and_then(read_bounded))
    };
    let bytes = bytes.map_err(|error| Error::Usage(format!("{name}: {error}")))?;
    match String::from_utf8(bytes) {
        Ok(text) => Ok(Source { name, text }),
        Err(error) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
            Err(Error::Usage(format!(
                "{name}:{line}: this is not UTF-8 text: save it as UTF-8"
            )))
        }
    }
}

/// Each path in turn. A directory stands for the YAML and JSON files in and below it, by name.
pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let found = manifests_in(path)
            .map_err(|error| Error::Usage(format!("{}: {error}", path.display())))?;
        if found.is_empty() {
            let path = path.display();
            return Err(Error::Usage(format!(
                "{path}: it holds no .yaml, .yml or .json file"
            )));
        }
        files.extend(found);
    }
    files.iter().map(|file| read(file)).collect()
}

/// Hidden entries and links to directories are left out: a mounted ConfigMap has both.
fn manifests_in(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        let path = entry.path();
        let has_extension = |known| {
            path.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case(known))
        };
        if entry.file_type()?.is_dir() {
            files.extend(manifests_in(&path)?);
        } else if ["yaml", "yml", "json"].into_iter().any(has_extension) {
            files.push(path);
        }
    }
    Ok(files)
}

fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        let limit = MAX_BYTES >> 20;
        return Err(io::Error::other(format!(
            "it is larger than the limit of {limit} MiB"
        )));
    }
    Ok(bytes)
}
