//! Prometheus's text format.

use std::fmt::{Display, Write};

use lakebed_platform::Histogram;

#[derive(Clone)]
pub(super) struct Label<'a> {
    pub(super) name: &'a str,
    pub(super) value: String,
}

/// The text that Prometheus scrapes.
#[derive(Default)]
pub(super) struct Exposition(pub(super) String);

impl Exposition {
    pub(super) fn begin(&mut self, name: &str, kind: &str, help: &str) {
        writeln!(self.0, "# HELP lakebed_{name} {help}\n# TYPE lakebed_{name} {kind}").ok();
    }

    fn sample<'a>(
        &mut self,
        name: &str,
        labels: impl IntoIterator<Item = Label<'a>>,
        value: impl Display,
    ) {
        let escape =
            |text: String| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pair = |label: Label| format!("{}=\"{}\"", label.name, escape(label.value));
        match labels.into_iter().map(pair).collect::<Vec<_>>().join(",").as_str() {
            "" => writeln!(self.0, "lakebed_{name} {value}").ok(),
            labels => writeln!(self.0, "lakebed_{name}{{{labels}}} {value}").ok(),
        };
    }

    /// Writes a metric with one sample for each value of `label`, or without a label if that is empty.
    /// A name that ends in `_total` is a counter, and any other a gauge.
    pub(super) fn family<L: Display>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        samples: impl IntoIterator<Item = (L, u64)>,
    ) {
        self.begin(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help);
        for (text, value) in samples {
            let label = (!label.is_empty()).then(|| Label { name: label, value: text.to_string() });
            self.sample(name, label, value);
        }
    }

    pub(super) fn single(&mut self, name: &str, help: &str, value: Option<u64>) {
        self.family(name, help, "", value.map(|value| ("", value)));
    }

    pub(super) fn histogram(&mut self, name: &str, label: Option<Label>, durations: &Histogram) {
        let buckets = durations.buckets();
        for (bound, count) in &buckets {
            let value = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
            let labels = label.clone().into_iter().chain([Label { name: "le", value }]);
            self.sample(&format!("{name}_bucket"), labels, count);
        }
        self.sample(&format!("{name}_sum"), label.clone(), durations.total().as_secs_f64());
        self.sample(&format!("{name}_count"), label, buckets.last().map_or(0, |(_, count)| *count));
    }
}
