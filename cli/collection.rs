//! The kinds of thing that `get`, `label` and `delete` take.

use clap::ValueEnum;
use vitals_common::definition::Kind;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Collection {
    #[value(alias = "addon")]
    Addons,
    #[value(alias = "cluster")]
    Clusters,
    #[value(aliases = ["rule", "healthrule", "healthrules", "health-rule", "health-rules"])]
    Rules,
    #[value(aliases = ["join-token", "jointoken", "jointokens"])]
    JoinTokens,
    #[value(alias = "silence")]
    Silences,
    #[value(alias = "alert")]
    Alerts,
}

impl Collection {
    /// `None` if it holds no definitions.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Self::Addons => Some(Kind::Addon),
            Self::Clusters => Some(Kind::Cluster),
            Self::Rules => Some(Kind::HealthRule),
            Self::Silences => Some(Kind::Silence),
            Self::JoinTokens | Self::Alerts => None,
        }
    }

    /// Its segment in the API's paths.
    pub fn segment(self) -> &'static str {
        match self {
            Self::Addons => "addons",
            Self::Clusters => "clusters",
            Self::Rules => "rules",
            Self::JoinTokens => "join-tokens",
            Self::Silences => "silences",
            Self::Alerts => "alerts",
        }
    }
}
