//! Container image references, compared as a container runtime reads them.

const DEFAULT_REGISTRIES: [&str; 3] = ["docker.io/", "index.docker.io/", "registry-1.docker.io/"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reference<'a> {
    /// Without the default registry and its `library/`.
    repository: &'a str,
    tag: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Reference<'a> {
    pub fn new(text: &'a str) -> Self {
        let text = text.trim();
        let (name, digest) = match text.split_once('@') {
            Some((name, digest)) => (name, Some(digest)),
            None => (text, None),
        };
        // A colon before a slash is a registry's port.
        let (name, tag) = match name.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (name, digest.is_none().then_some("latest")),
        };
        let path = DEFAULT_REGISTRIES
            .iter()
            .find_map(|registry| name.strip_prefix(registry))
            .unwrap_or(name);
        Self {
            repository: path.strip_prefix("library/").unwrap_or(path),
            tag,
            digest,
        }
    }

    pub(crate) fn repository(&self) -> &'a str {
        self.repository
    }

    pub fn shares_repository(&self, other: &Self) -> bool {
        self.repository.eq_ignore_ascii_case(other.repository)
    }

    /// Whether `running` is this image. A digest, where this has one, decides alone.
    pub fn is_met_by(&self, running: &Self) -> bool {
        self.shares_repository(running)
            && match self.digest {
                Some(digest) => running
                    .digest
                    .is_some_and(|running| running.eq_ignore_ascii_case(digest)),
                None => self.tag == running.tag,
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meets(wanted: &str, running: &str) -> bool {
        Reference::new(wanted).is_met_by(&Reference::new(running))
    }

    #[test]
    fn spellings_of_one_image_match() {
        for (wanted, running) in [
            ("nginx:1.27", "docker.io/library/nginx:1.27"),
            ("index.docker.io/library/nginx:1.27", "nginx:1.27"),
            ("docker.io/acme/api:2", "acme/api:2"),
            ("nginx", "nginx:latest"),
            ("localhost:5000/api", "localhost:5000/api:latest"),
            ("api:2", "api:2@sha256:ab"),
            ("api@sha256:AB", "api:2@sha256:ab"),
            ("api:2@sha256:ab", "api@sha256:ab"),
        ] {
            assert!(meets(wanted, running), "{wanted} {running}");
        }
    }

    #[test]
    fn what_may_be_another_image_does_not() {
        for (wanted, running) in [
            ("api:2.1", "api:2.10"),
            ("api:v2", "api:V2"),
            ("api:2", "my-api:2"),
            ("api:2", "ghcr.io/acme/api:2"),
            ("api", "api:2"),
            ("api", "api@sha256:ab"),
            ("api:2", "api@sha256:ab"),
            ("api:2@sha256:ab", "api:2"),
            ("api:2@sha256:ab", "api:2@sha256:cd"),
            ("localhost:5000/api", "localhost:5001/api"),
        ] {
            assert!(!meets(wanted, running), "{wanted} {running}");
        }
    }
}
