//! Scopes: which addons and clusters a caller may see, and which definitions they may write.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    api::{Caller, Role},
    definition::{Definition, Spec},
    selector::{Labels, Selector},
};

/// Selectors over the labels of Addons and of Clusters. An empty one leaves nothing out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scope {
    /// A label selector, such as `team=network`.
    #[serde(with = "as_text", skip_serializing_if = "Selector::is_empty")]
    #[schema(value_type = String)]
    pub addons: Selector,
    /// A label selector, such as `region in (eu,us)`.
    #[serde(with = "as_text", skip_serializing_if = "Selector::is_empty")]
    #[schema(value_type = String)]
    pub clusters: Selector,
}

impl Scope {
    pub fn is_whole(&self) -> bool {
        self.addons.is_empty() && self.clusters.is_empty()
    }

    pub fn check(&self, role: Role) -> Result<(), String> {
        if role == Role::Admin && !self.is_whole() {
            return Err("an admin could make itself another token, so it takes no scope".into());
        }
        self.addons.refuse_reported()?;
        self.clusters.refuse_reported()
    }

    /// `labels_of` gives the labels of an Addon, by name.
    pub fn has_addon<'a>(
        &self,
        name: &str,
        labels_of: impl Fn(&str) -> Option<&'a Labels>,
    ) -> bool {
        self.addons.is_empty() || labels_of(name).is_some_and(|labels| self.addons.matches(labels))
    }
}

impl Caller {
    /// Asked of a definition both as it was and as it is to be, so that none enters or leaves a
    /// scope. The refusal names nothing but the definition and the scope.
    pub fn may_write<'a>(
        &self,
        definition: &Definition,
        labels_of: impl Fn(&str) -> Option<&'a Labels>,
    ) -> Result<(), String> {
        let (scope, kind) = (&self.scope, definition.kind().as_str());
        let refuse = |why: String| Err(format!("{kind} {}: {why}", definition.metadata.name));
        let clusters = match (self.role, &definition.spec) {
            (Role::Admin, _) => return Ok(()),
            (Role::Operator, Spec::Addon(addon)) => {
                if !scope.addons.matches(&definition.metadata.labels) {
                    return refuse(format!(
                        "its labels must match your scope, {}",
                        scope.addons
                    ));
                }
                &addon.clusters
            }
            (Role::Operator, Spec::Silence(silence)) => {
                let is_own = |name: &String| scope.has_addon(name, &labels_of);
                let names = silence.addons.as_ref();
                if !scope.addons.is_empty() && !names.is_some_and(|all| all.iter().all(is_own)) {
                    let own = &scope.addons;
                    return refuse(format!("it must name addons, and only those with {own}"));
                }
                &silence.clusters
            }
            _ => return refuse(format!("only an admin writes a {kind}")),
        };
        // By the selector and not by today's clusters, since another team may add one tomorrow.
        match clusters
            .clone()
            .unwrap_or_default()
            .is_within(&scope.clusters)
        {
            true => Ok(()),
            false => refuse(format!(
                "spec.clusters must keep to your scope, {}",
                scope.clusters
            )),
        }
    }
}

/// What the members of a group get when they sign on.
#[derive(Clone, Debug, PartialEq)]
pub struct Grant {
    pub group: String,
    pub role: Role,
    pub scope: Scope,
}

impl std::str::FromStr for Grant {
    type Err = String;

    /// Such as `network=operator;addons=team=network;clusters=region in (eu,us)`.
    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str =
            "write it as GROUP=ROLE, and then ;addons=SELECTOR and ;clusters=SELECTOR if wanted";
        let mut parts = text
            .split(';')
            .map(str::trim)
            .filter(|part| !part.is_empty());
        // A group from LDAP has `=` in its name.
        let first = parts.next().and_then(|first| first.rsplit_once('='));
        let (group, role) = first.filter(|(group, _)| !group.is_empty()).ok_or(FORM)?;
        let (role, mut scope) = (role.trim().parse()?, Scope::default());
        for part in parts {
            let (place, selector) = match part.split_once('=') {
                Some(("addons", selector)) => (&mut scope.addons, selector),
                Some(("clusters", selector)) => (&mut scope.clusters, selector),
                _ => return Err(FORM.into()),
            };
            let selector: Selector = selector.parse()?;
            if selector.is_empty() || !place.is_empty() {
                return Err("give each selector once, and not empty".into());
            }
            *place = selector;
        }
        scope.check(role)?;
        let group = group.trim().to_owned();
        Ok(Self { group, role, scope })
    }
}

/// The highest role that any of `groups` has and, of equals, the first.
pub fn grant_for<'a>(grants: &'a [Grant], groups: &[&str]) -> Option<&'a Grant> {
    let held = grants
        .iter()
        .filter(|grant| groups.contains(&&*grant.group));
    held.min_by_key(|grant| std::cmp::Reverse(grant.role))
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use crate::selector::Selector;

    pub fn serialize<S: Serializer>(selector: &Selector, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(selector)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Selector, D::Error> {
        String::deserialize(from)?.parse().map_err(Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_role_of_any_group_counts() {
        let grants = [
            "staff=viewer",
            "cn=net,dc=example = Operator; addons=team=net; clusters=region in (eu,us)",
            "storage=operator;addons=team=storage",
        ];
        let grants = grants.map(|text| text.parse::<Grant>().unwrap());
        let found = |groups: &[&str]| grant_for(&grants, groups);
        assert_eq!(
            found(&["storage", "staff", "cn=net,dc=example"]),
            Some(&grants[1])
        );
        assert_eq!(grants[1].scope.clusters.to_string(), "region in (eu,us)");
        assert_eq!(found(&["staff"]), Some(&grants[0]));
        assert_eq!(found(&["Staff"]), None);
    }

    #[test]
    fn a_grant_that_is_mistyped_is_refused_and_not_widened() {
        for bad in [
            "net",
            "=admin",
            "net=owner",
            "net=operator;addon=team=net",
            "net=operator;addons=",
            "net=operator,addons=team=net",
            "net=admin;addons=team=net",
            "net=viewer;clusters=vitals.dev/agent-version=1",
        ] {
            assert!(bad.parse::<Grant>().is_err(), "{bad}");
        }
    }
}
