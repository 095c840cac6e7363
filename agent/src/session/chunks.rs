//! Cuts reports into small messages: a hub's buffers keep the size of the largest that they held.

use std::mem;

use prost::Message;
use vitals_common::limits::CHUNK_BYTES;
use vitals_proto::v1::{Feedback, Part, ProbeReport};

/// A field's tag and length.
const FRAMING_BYTES: usize = 4;

/// One chunk at least. Only a resource that is larger by itself takes one over the limit.
/// A `snapshot` begins with its parts.
pub fn cut(
    revision: u64,
    snapshot: Option<&[Part]>,
    refreshed: u64,
    reports: Vec<ProbeReport>,
) -> Vec<Feedback> {
    let mut cutter = Cutter::default();
    for part in snapshot.unwrap_or_default() {
        cutter.make_room(part.encoded_len() + FRAMING_BYTES);
        cutter.open_bytes += part.encoded_len() + FRAMING_BYTES;
        cutter.open.parts.push(part.clone());
    }
    for mut heading in reports {
        let removed = mem::take(&mut heading.removed);
        let changed = mem::take(&mut heading.changed);
        if removed.is_empty() && changed.is_empty() {
            cutter.report(&heading, 0);
        }
        for resource in removed {
            (cutter.report(&heading, resource.encoded_len()).removed).push(resource);
        }
        for resource in changed {
            (cutter.report(&heading, resource.encoded_len()).changed).push(resource);
        }
    }
    let last = cutter.full.len();
    let chunks = cutter.full.into_iter().chain([cutter.open]).enumerate();
    let chunks = chunks.map(|(index, chunk)| Feedback {
        revision,
        snapshot: snapshot.is_some() && index == 0,
        more: index != last,
        refreshed: if index == last { refreshed } else { 0 },
        ..chunk
    });
    chunks.collect()
}

#[derive(Default)]
struct Cutter {
    full: Vec<Feedback>,
    open: Feedback,
    open_bytes: usize,
}

impl Cutter {
    /// The report under `heading` in a chunk that has room for `bytes`.
    fn report(&mut self, heading: &ProbeReport, bytes: usize) -> &mut ProbeReport {
        let (heading_bytes, bytes) = (heading.encoded_len() + FRAMING_BYTES, bytes + FRAMING_BYTES);
        self.make_room(heading_bytes + bytes);
        let reports = &mut self.open.reports;
        if (reports.last()).is_none_or(|report| report.probe != heading.probe) {
            reports.push(heading.clone());
            self.open_bytes += heading_bytes;
        }
        self.open_bytes += bytes;
        let last = reports.len() - 1;
        &mut reports[last]
    }

    fn make_room(&mut self, bytes: usize) {
        if self.open_bytes > 0 && self.open_bytes + bytes > CHUNK_BYTES {
            self.full.push(mem::take(&mut self.open));
            self.open_bytes = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use vitals_proto::v1::Resource;

    use super::*;

    #[test]
    fn chunks_are_small_and_lose_nothing() {
        let resource = |n: usize| Resource {
            name: format!("{n:0>100}"),
            ..Resource::default()
        };
        let report = |probe: u32| ProbeReport {
            probe,
            changed: (0..probe as usize * 30).map(resource).collect(),
            ..ProbeReport::default()
        };
        let part = |n: usize| Part {
            name: format!("{n:0>100}"),
            ..Part::default()
        };
        let parts: Vec<_> = (0..50).map(part).collect();
        let chunks = cut(7, Some(&parts), 3, (0..4).map(report).collect());
        assert!(chunks.iter().flat_map(|chunk| &chunk.parts).eq(&parts));
        for (index, chunk) in chunks.iter().enumerate() {
            let is_last = index == chunks.len() - 1;
            assert!(chunk.encoded_len() <= CHUNK_BYTES);
            assert_eq!((chunk.revision, chunk.snapshot), (7, index == 0));
            assert_eq!((chunk.more, chunk.refreshed == 3), (!is_last, is_last));
        }
        for probe in 0..4 {
            let parts = chunks.iter().flat_map(|chunk| &chunk.reports);
            let parts: Vec<_> = parts.filter(|part| part.probe == probe).collect();
            assert!(!parts.is_empty());
            let changed = parts.iter().flat_map(|part| &part.changed);
            assert!(changed.eq(&report(probe).changed));
        }
    }

    #[test]
    fn an_empty_snapshot_is_still_a_message() {
        let [only] = &cut(1, Some(&[]), 0, Vec::new())[..] else {
            panic!("not one chunk");
        };
        assert!(only.snapshot && !only.more);
    }
}
