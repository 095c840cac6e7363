//! How the charts let a hub be reached. No controller runs, so this ends at what the API server has stored.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{Spoke, eventually};

use super::{arguments, pods};

const ROUTES: &str = "gateway.networking.k8s.io/v1";

/// As much of the Gateway API's HTTPRoute as the chart uses. The API server drops any other field.
async fn serve_http_routes(spoke: &Spoke) -> Result<()> {
    let text = json!({"type": "string"});
    let object = |fields: Value| json!({"type": "object", "properties": fields});
    let list = |items: Value| json!({"type": "array", "items": items});
    let rule = object(json!({
        "matches": list(object(json!({"path": object(json!({"type": text, "value": text}))}))),
        "backendRefs": list(object(json!({"name": text, "port": {"type": "integer"}}))),
        "timeouts": object(json!({"request": text})),
    }));
    let spec = object(json!({
        "parentRefs": list(object(json!({"name": text, "namespace": text, "sectionName": text}))),
        "hostnames": list(text.clone()),
        "rules": list(rule),
    }));
    let crd = json!({
        "metadata": {
            "name": "httproutes.gateway.networking.k8s.io",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": "gateway.networking.k8s.io",
            "scope": "Namespaced",
            "names": {"kind": "HTTPRoute", "plural": "httproutes"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": object(json!({"spec": spec}))}}],
        },
    });
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    spoke.post(crds, &crd).await?;
    let served = || spoke.kubectl(&["get", "httproutes"]);
    eventually("HTTPRoutes", served, |_| true).await.map(drop)
}

#[tokio::test]
async fn routes_balancers_and_policies_lead_to_the_pods() -> Result<()> {
    let spoke = Spoke::private().await?;
    serve_http_routes(&spoke).await?;
    the_api_has_an_ingress_or_a_route(&spoke).await?;
    policies_select_the_pods_and_their_ports(&spoke).await
}

async fn spec(spoke: &Spoke, version: &str, resource: &str, name: &str) -> Result<Value> {
    Ok(spoke.get(&spoke.path(version, resource, name)).await?["spec"].take())
}

async fn the_api_has_an_ingress_or_a_route(spoke: &Spoke) -> Result<()> {
    let install = ["upgrade", "--install", "vitals-hub"];
    let ranges = json!(["192.0.2.0/24", "2001:db8::/32"]);
    let balancer = json!({"type": "LoadBalancer", "loadBalancerSourceRanges": ranges, "ipFamilyPolicy": "PreferDualStack"});
    let ingress =
        json!({"enabled": true, "host": "a.example", "className": "public", "tlsSecret": "page"});
    let values =
        json!({"agents": {"service": balancer}, "api": {"behindProxy": true, "ingress": ingress}});
    spoke.helm(&install, "vitals-hub", &values).await?;

    let agents = spec(spoke, "v1", "services", "vitals-hub-agents").await?;
    assert_eq!(agents["loadBalancerSourceRanges"], ranges);
    assert_eq!(agents["ipFamilyPolicy"], "PreferDualStack");
    let api = spec(spoke, "v1", "services", "vitals-hub-api").await?;
    let ingress = || spec(spoke, "networking.k8s.io/v1", "ingresses", "vitals-hub-api");
    let backend =
        json!({"service": {"name": "vitals-hub-api", "port": {"name": api["ports"][0]["name"]}}});
    let expected = json!({
        "ingressClassName": "public",
        "tls": [{"hosts": ["a.example"], "secretName": "page"}],
        "rules": [{"host": "a.example", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}],
    });
    assert_eq!(ingress().await?, expected);
    await_link(spoke, "https://a.example").await?;

    let gateways = json!([{"name": "public", "namespace": "gateways", "sectionName": "https"}]);
    let route = json!({"enabled": true, "host": "b.example", "parentRefs": gateways});
    let values = json!({"api": {"behindProxy": true, "service": {"port": 80}, "httpRoute": route}});
    spoke.helm(&install, "vitals-hub", &values).await?;
    let api = spec(spoke, "v1", "services", "vitals-hub-api").await?;
    let expected = json!({
        "parentRefs": gateways,
        "hostnames": ["b.example"],
        "rules": [{
            "matches": [{"path": {"type": "PathPrefix", "value": "/"}}],
            "backendRefs": [{"name": "vitals-hub-api", "port": api["ports"][0]["port"]}],
            "timeouts": {"request": "0s"},
        }],
    });
    assert_eq!(
        spec(spoke, ROUTES, "httproutes", "vitals-hub-api").await?,
        expected
    );
    assert!(ingress().await.is_err());
    await_link(spoke, "https://b.example").await
}

/// Waits for a hub whose alerts link to `url`.
async fn await_link(spoke: &Spoke, url: &str) -> Result<()> {
    let flag = format!("--external-url={url}");
    let links = |pod: &_| arguments(&json!(pod)).contains(&flag.as_str());
    pods(spoke, "vitals-hub", 1, links).await.map(drop)
}

async fn policies_select_the_pods_and_their_ports(spoke: &Spoke) -> Result<()> {
    let policy_of = async |chart: &str, values: Value| {
        let (install, values) = (
            ["upgrade", "--install", chart],
            json!({"networkPolicy": values}),
        );
        spoke.helm(&install, chart, &values).await?;
        let policy = spec(spoke, "networking.k8s.io/v1", "networkpolicies", chart).await?;
        let workload = spec(spoke, "apps/v1", "deployments", chart).await?;
        assert_eq!(policy["podSelector"], workload["selector"]);
        assert_eq!(policy["policyTypes"], json!(["Ingress", "Egress"]));
        anyhow::Ok((
            policy,
            workload["template"]["spec"]["containers"][0]["ports"].clone(),
        ))
    };
    let stores = json!([{"ipBlock": {"cidr": "192.0.2.0/24"}}]);
    let named = |name| json!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}]);
    let values = json!({"enabled": true, "agentsFrom": stores, "apiFrom": named("gateways")});
    let (policy, ports) = policy_of("vitals-hub", values).await?;
    let port = |index: usize| json!([{"protocol": "TCP", "port": ports[index]["containerPort"]}]);
    let expected =
        json!([{"ports": port(0), "from": stores}, {"ports": port(1), "from": named("gateways")}]);
    assert_eq!(policy["ingress"], expected);
    assert_eq!(policy["egress"], json!([{}]));

    let to_hub = json!({"to": stores, "ports": port(0)});
    let values = json!({"enabled": true, "egress": [to_hub], "dnsTo": named("kube-system")});
    let (policy, _) = policy_of("vitals-agent", values).await?;
    assert_eq!(policy["ingress"], Value::Null);
    let (dns, rest) = (&policy["egress"][0], &policy["egress"][1]);
    assert_eq!(dns["ports"][0], json!({"protocol": "UDP", "port": 53}));
    assert_eq!((&dns["to"], rest), (&named("kube-system"), &to_hub));
    Ok(())
}
