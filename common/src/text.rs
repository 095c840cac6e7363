//! Text from users and spokes.

/// `text` on one line of at most `max_chars`, without characters that steer a terminal.
pub fn plain(text: &str, max_chars: usize) -> String {
    if text.len() <= max_chars && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut chars = text.chars().map(|c| if steers(c) { ' ' } else { c });
    let mut line: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() && line.pop().is_some() {
        line.push('…');
    }
    line
}

/// An error about a kubeconfig, up to where its parser goes on to quote the file, which holds keys.
pub fn without_excerpt(error: &dyn std::fmt::Display) -> String {
    error.to_string().lines().next().unwrap_or_default().into()
}

/// Whether `name` fits `pattern`, in which `*` is any run of characters.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = name
        .strip_prefix(head)
        .and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|between| {
            middle
                .split('*')
                .try_fold(between, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

/// Whether `word` is one of the words in `list`, which spaces part.
pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

/// Such as `1 cluster` or `2 clusters`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_cannot_steer_a_terminal() {
        assert_eq!(plain("a\x1b[2J\nb\0\u{202e}", 20), "a [2J b  ");
        assert_eq!(plain("éééé", 3), "éé…");
        assert_eq!(plain("ééé", 3), "ééé");
    }

    #[test]
    fn a_star_is_any_run_of_characters() {
        for (pattern, name) in [
            ("*", ""),
            ("*-hook", "a-hook"),
            ("a*b*c", "abbc"),
            ("a", "a"),
        ] {
            assert!(matches_pattern(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [
            ("a*a", "a"),
            ("*-hook", "a-hooks"),
            ("a*b*c", "ac"),
            ("a", "ab"),
        ] {
            assert!(!matches_pattern(pattern, name), "{pattern} {name}");
        }
    }
}
