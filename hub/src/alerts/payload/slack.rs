use serde_json::{Value, json};
use vitals_common::{alerts::Notice, text::plain};

use super::blocks;

/// Seven lines of these, at five characters for an escape, stay under Slack's 40,000.
const LINE_CHARS: usize = 1_100;

pub fn message(notice: &Notice, link: Option<String>) -> Value {
    let severity = notice.severity.as_str();
    let heading = match (notice.resolution, notice.update) {
        (Some(resolution), _) => format!("Ended, {}", resolution.as_str()),
        (None, Some(_)) => format!("Spreading, {severity}"),
        (None, None) => format!("Firing, {severity}"),
    };
    let mut lines = vec![format!("[{heading}] {}", notice.summary)];
    if notice.resolution.is_none() {
        let mut clusters = notice.clusters.join(", ");
        if let more @ 1.. = notice.count.saturating_sub(notice.clusters.len()) {
            clusters += &format!(" and {more} more");
        }
        let details = [
            ("", notice.message.clone()),
            ("Clusters: ", clusters),
            ("Blocks: ", blocks(notice)),
            ("Owner: ", notice.owner.clone().unwrap_or_default()),
            ("Runbook: ", notice.runbook.clone().unwrap_or_default()),
            ("", link.unwrap_or_default()),
        ];
        let known = details.iter().filter(|(_, text)| !text.is_empty());
        lines.extend(known.map(|(name, text)| format!("{name}{text}")));
    }
    let lines: Vec<_> = lines
        .iter()
        .map(|line| escape(&plain(line, LINE_CHARS)))
        .collect();
    json!({"text": lines.join("\n"), "mrkdwn": false, "unfurl_links": false})
}

/// Otherwise a pod's `<!channel>` would call everyone.
fn escape(text: &str) -> String {
    (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_becomes_markup_or_outgrows_a_message() {
        let long = "<!channel>&".repeat(5_000);
        let mut notice = Notice::trial(Some(long.clone()), 0);
        (notice.summary, notice.message) = (long.clone(), long.clone());
        (notice.runbook, notice.clusters) = (Some(long.clone()), vec![long.clone()]);
        let message = message(&notice, Some(long));
        let text = message["text"].as_str().unwrap();
        assert!(text.starts_with("[Firing, info] &lt;!channel&gt;&amp;"));
        assert!(!text.contains(['<', '>']) && text.chars().count() < 40_000);
    }
}
