//! The hub's flags for single sign-on.

use std::{path::PathBuf, time::Duration};

use vitals_common::access::Grant;
use vitals_hub::OidcConfig;

use crate::flags;

#[derive(clap::Args)]
#[command(next_help_heading = "Single sign-on")]
pub struct SignOn {
    /// The URL of an OpenID Connect provider, exactly as its tokens have it
    #[arg(
        long,
        env = "VITALS_OIDC_ISSUER",
        value_name = "URL",
        requires = "oidc_client_id"
    )]
    oidc_issuer: Option<String>,
    /// The hub's client there. ID tokens must be for it
    #[arg(
        long,
        env = "VITALS_OIDC_CLIENT_ID",
        value_name = "ID",
        requires = "oidc_issuer"
    )]
    oidc_client_id: Option<String>,
    /// That client's secret, if it has one
    #[arg(
        long,
        env = "VITALS_OIDC_CLIENT_SECRET",
        value_name = "SECRET",
        hide_env_values = true
    )]
    oidc_client_secret: Option<String>,
    /// What a group's members get, such as 'network=operator;addons=team=network;clusters=env=prod'. Give it once for each group
    #[arg(
        long,
        env = "VITALS_OIDC_GROUP",
        value_name = "GROUP=ROLE",
        value_delimiter = '\n',
        requires = "oidc_issuer"
    )]
    oidc_group: Vec<Grant>,
    /// The claim that lists a user's groups
    #[arg(
        long,
        env = "VITALS_OIDC_GROUPS_CLAIM",
        value_name = "CLAIM",
        default_value = "groups"
    )]
    oidc_groups_claim: String,
    /// The claim that names a user in the audit log
    #[arg(
        long,
        env = "VITALS_OIDC_USERNAME_CLAIM",
        value_name = "CLAIM",
        default_value = "email"
    )]
    oidc_username_claim: String,
    /// The scopes to ask for, beside openid and, where the provider offers it, groups
    #[arg(
        long,
        env = "VITALS_OIDC_SCOPES",
        value_name = "SCOPE",
        value_delimiter = ',',
        default_value = "profile,email"
    )]
    oidc_scopes: Vec<String>,
    /// How long a sign-on lasts
    #[arg(long, env = "VITALS_OIDC_SESSION", value_name = "TIME", default_value = "12h", value_parser = flags::duration)]
    oidc_session: Duration,
    /// PEM certificates to trust for the provider, beside the system's
    #[arg(long, env = "VITALS_OIDC_CA", value_name = "FILE")]
    oidc_ca: Option<PathBuf>,
}

impl SignOn {
    pub fn into_config(self) -> Option<OidcConfig> {
        let mut config = OidcConfig::new(self.oidc_issuer?, self.oidc_client_id?);
        if self.oidc_group.is_empty() {
            tracing::warn!("nobody can sign on until --oidc-group gives a group a role");
        }
        config.client_secret = self.oidc_client_secret;
        config.grants = self.oidc_group;
        config.groups_claim = self.oidc_groups_claim;
        config.username_claim = self.oidc_username_claim;
        config.scopes = self.oidc_scopes;
        config.session = self.oidc_session;
        config.ca = self.oidc_ca;
        Some(config)
    }
}
