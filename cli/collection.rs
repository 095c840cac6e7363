//! The kinds of thing that `get` and `delete` take.

use clap::ValueEnum;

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
