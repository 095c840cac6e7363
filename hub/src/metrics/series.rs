//! The series of one scrape.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, text},
    metrics::{MetricType, counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};

#[derive(Debug, Default)]
pub struct Scrape(Vec<Family>);

#[derive(Debug)]
pub struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    series: Vec<(Vec<(&'static str, String)>, f64)>,
}

impl Scrape {
    pub fn gauge(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.0.push_mut(Family {
            name,
            help,
            kind: MetricType::Gauge,
            series: Vec::new(),
        })
    }

    /// Its series get the suffix `_total`.
    pub fn counter(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.0.push_mut(Family {
            name,
            help,
            kind: MetricType::Counter,
            series: Vec::new(),
        })
    }

    /// In OpenMetrics' text, with `vitals_` before each name.
    pub fn encode(self) -> Result<String, fmt::Error> {
        let (mut registry, mut out) = (Registry::with_prefix("vitals"), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut out, &registry).map(|()| out)
    }
}

impl Family {
    pub fn add<const N: usize>(
        &mut self,
        labels: [(&'static str, &dyn fmt::Display); N],
        value: impl Into<f64>,
    ) {
        let labels = labels.map(|(name, value)| (name, value.to_string()));
        self.series.push((labels.into(), value.into()));
    }

    /// Gives it one series, with no labels.
    pub fn is(&mut self, value: impl Into<f64>) {
        self.add([], value);
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for family in &self.0 {
            let mut encoder =
                encoder.encode_descriptor(family.name, family.help, None, family.kind)?;
            for (labels, value) in &family.series {
                let encoder = encoder.encode_family(labels)?;
                match family.kind {
                    MetricType::Counter => ConstCounter::new(*value).encode(encoder)?,
                    _ => ConstGauge::new(*value).encode(encoder)?,
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_become_a_series() {
        let mut scrape = Scrape::default();
        scrape
            .counter("things", "Things")
            .add([("reason", &"a\"} 1\nup{b=\"\\")], 2);
        let text = scrape.encode().unwrap();
        let series: Vec<_> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert_eq!(
            series,
            [r#"vitals_things_total{reason="a\"} 1\nup{b=\"\\"} 2.0"#]
        );
    }
}
