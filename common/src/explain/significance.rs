//! Fisher's exact test.

/// How many of a group of clusters have a trait.
#[derive(Clone, Copy)]
pub struct Share {
    pub with: usize,
    pub of: usize,
}

impl Share {
    pub fn fraction(self) -> f64 {
        self.with as f64 / self.of as f64
    }
}

pub struct Fisher {
    log_factorials: Vec<f64>,
}

impl Fisher {
    /// For groups that together have at most `clusters`.
    pub fn new(clusters: usize) -> Self {
        let log_factorials = (0..=clusters).scan(0.0, |sum, n| {
            *sum += (n.max(1) as f64).ln();
            Some(*sum)
        });
        Self {
            log_factorials: log_factorials.collect(),
        }
    }

    /// The logarithm of the chance that so many failing clusters, or more, would have the trait
    /// if failing had nothing to do with it. The chance itself underflows in a large fleet.
    pub fn log_chance(&self, failing: Share, healthy: Share) -> f64 {
        let with = failing.with + healthy.with;
        let ways = |among_failing: usize| {
            self.log_choose(failing.of, among_failing)
                + self.log_choose(healthy.of, with - among_failing)
        };
        let observed = ways(failing.with);
        let tail: f64 = (failing.with..=failing.of.min(with))
            .map(|count| (ways(count) - observed).exp())
            .sum();
        observed + tail.ln() - self.log_choose(failing.of + healthy.of, with)
    }

    fn log_choose(&self, n: usize, k: usize) -> f64 {
        self.log_factorials[n] - self.log_factorials[k] - self.log_factorials[n - k]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_the_chances_of_the_tea_tasting() {
        let fisher = Fisher::new(8);
        for (right, in_seventy) in [(4, 1.0), (3, 17.0), (2, 53.0), (0, 70.0)] {
            let share = |with| Share { with, of: 4 };
            let chance = fisher.log_chance(share(right), share(4 - right)).exp();
            assert!(
                (chance * 70.0 - in_seventy).abs() < 1e-9,
                "{right} {chance}"
            );
        }
    }
}
