//! Keeps the log short. Once it has outgrown the fleet's verdicts by half, each cluster that it
//! changed gets a new checkpoint, and its old rows go. So checkpoints never cost more than the log.

use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    mirror::{Fleet, Mirror},
    store::{Durability, Store, StoreError, log::EncodedCheckpoint},
    writer::Writer,
};

const TASK: &str = "compaction";
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A log that is smaller is not worth compacting.
const LEAST_LOG_BYTES: i64 = 64 << 10;
/// Each step is a transaction, for which verdicts wait.
const STEP_BYTES: usize = 1 << 20;
/// A busy hub takes longer over a step, and so pauses for longer after it.
const PAUSE_PER_STEP: u32 = 4;
const LONGEST_STEP: Duration = Duration::from_millis(50);
const TRIM_PAUSE: Duration = Duration::from_millis(25);
/// A hub that is less far behind still finds the rows that it needs.
const ROWS_KEPT_FOR: Duration = Duration::from_secs(5);

pub async fn compact(store: &Store, mirror: &Mirror, writer: &Writer) {
    let mut due_at_bytes = LEAST_LOG_BYTES;
    loop {
        sleep(LOOK_EVERY).await;
        let head = mirror.read().moment.head.clone();
        let log_bytes = head.log_bytes - head.compacted_bytes;
        if log_bytes < due_at_bytes {
            continue;
        }
        // Half as much again, so that a fleet which has only just joined is not written twice.
        due_at_bytes = LEAST_LOG_BYTES.max(size(&mirror.read()) * 3 / 2);
        if log_bytes >= due_at_bytes
            && let Err(error) = compact_once(store, mirror, writer).await
        {
            tracing::warn!(%error, "the log was not compacted");
        }
    }
}

fn size(fleet: &Fleet) -> i64 {
    let sizes = fleet.clusters().map(|cluster| cluster.verdicts().size());
    sizes.sum::<usize>() as i64
}

async fn compact_once(store: &Store, mirror: &Mirror, writer: &Writer) -> Result<(), StoreError> {
    if !writer.leads(TASK).await? {
        return Ok(());
    }
    let (began, fleet) = (Instant::now(), mirror.read());
    let head = fleet.moment.head.clone();
    let changed = (fleet.clusters()).filter(|cluster| cluster.logged_after(head.compacted_seq));
    let mut names: Vec<_> = changed.map(|cluster| cluster.record.name.clone()).collect();
    drop(fleet);

    while !names.is_empty() {
        let step_began = Instant::now();
        let checkpoints = encode_a_step(&mirror.read(), &mut names)?;
        let mut tx = store.write(Durability::Soft).await?;
        tx.save_checkpoints(checkpoints).await?;
        tx.commit().await?;
        sleep(step_began.elapsed().min(LONGEST_STEP) * PAUSE_PER_STEP).await;
    }

    sleep_until(began + ROWS_KEPT_FOR).await;
    let mut tx = store.write(Durability::Soft).await?;
    tx.finish_compaction(head.log_seq, head.log_bytes).await?;
    loop {
        let more = tx.trim_log().await?;
        tx.commit().await?;
        if !more {
            return mirror.sync().await;
        }
        sleep(TRIM_PAUSE).await;
        tx = store.write(Durability::Soft).await?;
    }
}

/// Takes from `names` the clusters that it encodes.
fn encode_a_step(
    fleet: &Fleet,
    names: &mut Vec<String>,
) -> Result<Vec<EncodedCheckpoint>, StoreError> {
    let (mut checkpoints, mut bytes) = (Vec::new(), 0);
    while bytes < STEP_BYTES
        && let Some(name) = names.pop()
    {
        if let Some(cluster) = fleet.cluster(&name) {
            let checkpoint = EncodedCheckpoint::new(&name, fleet.log_seq, cluster.verdicts())?;
            bytes += checkpoint.bytes;
            checkpoints.push(checkpoint);
        }
    }
    Ok(checkpoints)
}
