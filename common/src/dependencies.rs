//! Which addons depend on which, and so which failures follow from others.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
};

use crate::verdict::Health;

/// Addons are known by their positions in the list that this was made from.
#[derive(Clone, Debug, Default)]
pub struct Dependencies {
    names: Vec<String>,
    positions: HashMap<String, usize>,
    /// For each addon, those that it names and that exist.
    direct: Vec<Vec<usize>>,
}

/// Addons of which each depends on the next. The last is the first again.
#[derive(Debug, PartialEq)]
pub struct Cycle(pub Vec<String>);

impl Dependencies {
    /// From each addon's name and its `dependsOn`.
    pub fn new<'a>(addons: impl IntoIterator<Item = (&'a str, &'a [String])>) -> Self {
        let (names, declared): (Vec<_>, Vec<_>) = (addons.into_iter())
            .map(|(name, declared)| (name.to_owned(), declared))
            .unzip();
        let positions: HashMap<_, _> = names.iter().cloned().zip(0..).collect();
        let known = |declared: &[String]| {
            let found = declared.iter().filter_map(|name| positions.get(name));
            found.copied().collect()
        };
        Self {
            direct: declared.into_iter().map(known).collect(),
            names,
            positions,
        }
    }

    pub fn check(&self) -> Result<(), Cycle> {
        let mut is_done = vec![false; self.names.len()];
        let mut is_on_path = is_done.clone();
        for first in 0..self.names.len() {
            let mut path = vec![(first, self.direct[first].iter())];
            while let Some((addon, rest)) = path.last_mut() {
                is_on_path[*addon] = true;
                let Some(&next) = rest.find(|&&next| !is_done[next]) else {
                    (is_done[*addon], is_on_path[*addon]) = (true, false);
                    path.pop();
                    continue;
                };
                if is_on_path[next] {
                    let members = path.iter().map(|step| step.0).skip_while(|at| *at != next);
                    let names = members.chain([next]).map(|at| self.names[at].clone());
                    return Err(Cycle(names.collect()));
                }
                path.push((next, self.direct[next].iter()));
            }
        }
        Ok(())
    }

    pub fn direct(&self, addon: usize) -> &[usize] {
        &self.direct[addon]
    }

    /// Whether `addon` depends on `other`, at any remove.
    pub fn leads_to(&self, addon: &str, other: &str) -> bool {
        let positions = self.positions.get(addon).zip(self.positions.get(other));
        positions.is_some_and(|(&addon, other)| self.all_of(addon, |_| true).contains(other))
    }

    /// Those that `addon` depends on at any remove, through addons that apply.
    pub fn all_named(&self, addon: &str, applies: impl Fn(&str) -> bool) -> Vec<&str> {
        let all = self.positions.get(addon).into_iter();
        let all = all.flat_map(|&addon| self.all_of(addon, |at| applies(&self.names[at])));
        all.map(|at| self.names[at].as_str()).collect()
    }

    /// The failing addons at the root of the dependencies of `addon`, on one cluster. `health`
    /// gives `None` for an addon that does not apply there, which is ignored.
    ///
    /// Only what alerts by itself blocks another, so no outage goes untold.
    pub fn roots(&self, addon: usize, health: impl Fn(usize) -> Option<Health>) -> Vec<&str> {
        let applies = |at| health(at).is_some();
        let fails = |at: &usize| health(*at).is_some_and(Health::is_failing);
        let failing = self.all_of(addon, applies).into_iter().filter(fails);
        let roots = failing.filter(|at| !self.all_of(*at, applies).iter().any(fails));
        roots.map(|at| self.names[at].as_str()).collect()
    }

    fn all_of(&self, addon: usize, applies: impl Fn(usize) -> bool) -> BTreeSet<usize> {
        let (mut found, mut unvisited) = (BTreeSet::new(), self.direct[addon].clone());
        while let Some(next) = unvisited.pop() {
            if applies(next) && found.insert(next) {
                unvisited.extend(&self.direct[next]);
            }
        }
        found
    }
}

impl fmt::Display for Cycle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the dependencies form a cycle: {}", self.0.join(" -> "))
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::verdict::Health::*;

    /// From a text such as `a:b,c b c`.
    pub(crate) fn declared(text: &str) -> Dependencies {
        let addons = text.split(' ').map(|addon| {
            let (name, on) = addon.split_once(':').unwrap_or((addon, ""));
            (name, on.split(',').map(String::from).collect::<Vec<_>>())
        });
        let addons: Vec<_> = addons.collect();
        Dependencies::new(addons.iter().map(|(name, on)| (*name, &on[..])))
    }

    #[test]
    fn a_cycle_is_named_and_a_diamond_is_none() {
        assert_eq!(declared("a:b,c b:d c:d,absent d").check(), Ok(()));
        for (text, cycle) in [("a:a", "a -> a"), ("x:a a:b b:c c:a", "a -> b -> c -> a")] {
            let found = declared(text).check().unwrap_err().to_string();
            assert_eq!(found, format!("the dependencies form a cycle: {cycle}"));
        }
    }

    #[test]
    fn only_the_deepest_failures_are_roots() {
        let graph = declared("web:dns,csi dns:cni cni csi");
        let roots = |[dns, cni, csi]: [Option<Health>; 3]| {
            graph.roots(0, |at| [Some(Degraded), dns, cni, csi][at])
        };
        let (well, down) = (Some(Healthy), Some(Degraded));
        assert_eq!(roots([down, down, Some(Missing)]), ["cni", "csi"]);
        assert_eq!(roots([well, down, well]), ["cni"]);
        assert_eq!(roots([down, None, well]), ["dns"]);
        assert_eq!(roots([None, down, well]), [""; 0]);
        assert_eq!(
            roots([Some(Unknown), Some(Progressing), Some(Suspended)]),
            [""; 0]
        );
    }
}
