//! Deriving Addons and roles from manifests.

use serde_json::{Value, json};
use vitals_common::{
    definition::Spec,
    derive::{self, Error, Options},
    manifest,
};

use crate::yaml;

const CHART: &str = "---
# Source: chart/templates/empty.yaml
---
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: api, labels: {a: b}, labels: {a: b}}}
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: kube-system}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: seed}, spec: {ttlSecondsAfterFinished: 0}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: a, annotations: {helm.sh/hook: pre-install}}}
- {apiVersion: batch/v1, kind: Job, metadata: {generateName: b-, annotations: {argocd.argoproj.io/hook: PreSync}}}
- {apiVersion: v1, kind: Secret, metadata: {name: key}}
- {apiVersion: v1, kind: Service, metadata: {name: api}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: api}}
- {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge}}
- {apiVersion: zoo.example.test/v1, kind: Mouse, metadata: {name: 7}}
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: mice.zoo.example.test}
  spec: {group: zoo.example.test, scope: Cluster, names: {kind: Mouse, plural: mice}}
";

const WORK: &str = "apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: web, namespace: cluster-1}
spec:
  workload:
    manifests:
      - {apiVersion: apps/v1, kind: Deployment, metadata: {name: api, namespace: web}}
      - {apiVersion: v1, kind: Service, metadata: {name: api, namespace: web}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: api, namespace: web}}
  manifestConfigs:
    - resourceIdentifier: {group: apps, resource: deployments, namespace: web, name: '*'}
      feedbackRules:
        - type: WellKnownStatus
        - {type: JSONPaths, jsonPaths: [{name: isUp, path: '.status.conditions[?(@.type==\"Available\")].status'}]}
    - resourceIdentifier: {resource: services, namespace: web, name: api}
      feedbackRules: [{type: JSONPaths, jsonPaths: [{name: ip, path: .spec.clusterIP}]}]
";

fn probes(text: &str, options: Options) -> Result<Value, Error> {
    let addon = derive::addon("web", &manifest::parse("f", text)?, options)?;
    Ok(json!(addon)["spec"]["probes"].take())
}

const IN_WEB: Options = Options {
    namespace: Some("web"),
    all_kinds: false,
};

#[test]
fn a_chart_gives_a_probe_for_each_workload_and_custom_resource() {
    let expected = yaml(
        "- {group: apps, resource: daemonsets, namespace: kube-system, name: agent}
- {group: apps, resource: deployments, namespace: web, name: api}
- {group: batch, kind: Job, namespace: web, name: seed, optional: true}
- {group: gateway.networking.k8s.io, kind: Gateway, namespace: web, name: edge}
- {group: zoo.example.test, kind: Mouse, name: '7'}",
    );
    assert_eq!(probes(CHART, IN_WEB), Ok(expected));
    let all = probes(
        CHART,
        Options {
            all_kinds: true,
            ..IN_WEB
        },
    )
    .unwrap()
    .to_string();
    assert!(
        all.contains("Service") && !all.contains("Secret") && !all.contains("Role"),
        "{all}"
    );
}

const SERVING: &str = "
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {template: {metadata: {labels: {app: api, v: 1}}}}}
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: hook, annotations: {helm.sh/hook: test}}, spec: {template: {metadata: {labels: {app: hook}}}}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {template: {metadata: {labels: {app: job}}}}}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: cron}, spec: {jobTemplate: {spec: {template: {metadata: {labels: {app: cron}}}}}}}
- {apiVersion: v1, kind: service, metadata: {name: own, namespace: web}, spec: {selector: {app: api, v: '1'}}}
- {apiVersion: v1, kind: Service, metadata: {name: balancer}, spec: {type: LoadBalancer}}
- {apiVersion: v1, kind: Service, metadata: {name: of-others}, spec: {selector: {component: etcd}}}
- {apiVersion: v1, kind: Service, metadata: {name: elsewhere, namespace: kube-system}, spec: {selector: {app: api}}}
- {apiVersion: v1, kind: Service, metadata: {name: of-the-leader}, spec: {selector: {app: api, role: leader}}}
- {apiVersion: v1, kind: Service, metadata: {name: of-a-hook}, spec: {selector: {app: hook}}}
- {apiVersion: v1, kind: Service, metadata: {name: of-a-job}, spec: {selector: {app: job}}}
- {apiVersion: v1, kind: Service, metadata: {name: of-a-cron-job}, spec: {selector: {app: cron}}}
- {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, selector: {app: api}}}
- {apiVersion: v1, kind: Service, metadata: {name: a-hook, annotations: {helm.sh/hook: test}}, spec: {selector: {app: api}}}
- {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: mutates}}
- {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: validates}}
- {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: aggregated}, spec: {service: {name: own}}}
- {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: local}, spec: {service: null}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: converted}, spec: {conversion: {strategy: Webhook}}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: plain}, spec: {conversion: {strategy: None}}}
";

#[test]
fn what_workloads_serve_through_is_probed_and_what_may_be_empty_is_not() {
    let expected = yaml(
        "- {kind: Service, namespace: web, name: balancer}
- {kind: Service, namespace: web, name: own}
- {group: admissionregistration.k8s.io, kind: MutatingWebhookConfiguration, name: mutates}
- {group: admissionregistration.k8s.io, kind: ValidatingWebhookConfiguration, name: validates}
- {group: apiextensions.k8s.io, kind: CustomResourceDefinition, name: converted}
- {group: apiregistration.k8s.io, kind: APIService, name: aggregated}
- {group: apps, resource: deployments, namespace: web, name: api}
- {group: batch, kind: CronJob, namespace: web, name: cron}
- {group: batch, kind: Job, namespace: web, name: job}",
    );
    assert_eq!(probes(SERVING, IN_WEB).as_ref(), Ok(&expected));
    let work = json!({
        "apiVersion": "work.open-cluster-management.io/v1", "kind": "ManifestWork",
        "metadata": {"name": "web"}, "spec": {"workload": {"manifests": yaml(SERVING)}},
    });
    assert_eq!(probes(&work.to_string(), IN_WEB), Ok(expected));
}

#[test]
fn an_operator_gets_a_hint_and_a_plain_chart_gets_none() {
    let hint = |text: &str| derive::operator_hint(&manifest::parse("f", text).unwrap());
    let role = |verb| {
        format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: op}},
             rules: [{{apiGroups: [apps], resources: [statefulsets], verbs: [{verb}]}}]}}"
        )
    };
    let custom = |spec| {
        format!("{{apiVersion: a.test/v1, kind: Kafka, metadata: {{name: bus}}, spec: {spec}}}")
    };
    for (text, subject) in [
        (role("create"), "Role op"),
        (custom("{kafka: {replicas: 3}}"), "Kafka bus"),
        (CHART.into(), "Mouse 7"),
    ] {
        assert!(hint(&text).unwrap().contains(subject), "{text}");
    }
    for text in [&role("list"), &custom("{topics: 3}"), SERVING, WORK] {
        assert_eq!(hint(text), None, "{text}");
    }
}

#[test]
fn the_role_of_a_webhook_reads_its_service_and_that_of_a_workload_one_lease() {
    let rules = |probe| {
        let probes = [serde_json::from_value(yaml(probe)).unwrap()];
        derive::cluster_role("web", &probes, &[])["rules"].take()
    };
    for probe in ["{resource: crd}", "{kind: MutatingWebhookConfiguration}"] {
        let rules = rules(probe);
        assert_eq!(rules[0]["resources"], json!(["services"]));
        assert_eq!(rules[2]["resources"], json!(["endpointslices"]));
        assert_eq!(rules[3], Value::Null);
    }
    let lease = &rules("{kind: Job}")[2];
    assert_eq!(lease["resourceNames"], json!(["kube-controller-manager"]));
}

#[test]
fn a_manifest_work_keeps_its_feedback_rules() {
    let expected = yaml(
        r#"- {kind: Service, namespace: web, name: api, feedback: [{name: ip, jsonPath: .spec.clusterIP}]}
- group: apps
  resource: deployments
  namespace: web
  name: api
  feedback: [{name: isUp, jsonPath: '.status.conditions[?(@.type=="Available")].status'}]"#,
    );
    assert_eq!(probes(WORK, Options::default()), Ok(expected));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    assert_eq!(probes("# nothing\n", IN_WEB), Err(Error::NothingToProbe));
    for (text, expected) in [
        (
            WORK.replace(".spec.clusterIP", "'.spec['"),
            "f:15: spec.manifestConfigs[1]: ",
        ),
        (
            WORK.replace("kind: Service, ", ""),
            "f:8: spec.workload.manifests[1].kind: ",
        ),
        (CHART.replace("{name: edge}", "{}"), "f:12: metadata.name: "),
        ("replicaCount: 3".into(), "f:1: apiVersion: "),
    ] {
        let error = probes(&text, IN_WEB).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[test]
fn the_role_reads_what_is_probed_with_its_evidence_and_never_secrets() {
    let manifests = manifest::parse("f", CHART).unwrap();
    let Spec::Addon(mut addon) = derive::addon("web", &manifests, IN_WEB).unwrap().spec else {
        panic!("not an Addon");
    };
    let more = "[{resource: secret}, {resource: SVC}, {resource: sts}, {group: networking.k8s.io, kind: NetworkPolicy}, {group: networking.k8s.io, resource: ingress}]";
    addon
        .probes
        .extend(serde_json::from_value::<Vec<_>>(yaml(more)).unwrap());
    let role = derive::cluster_role("web", &addon.probes, &manifests);
    assert_eq!(
        role["metadata"]["labels"]["vitals.dev/aggregate-to-agent"],
        "true"
    );
    let rules = role["rules"].as_array().unwrap().iter().map(|rule| {
        assert_eq!(rule["verbs"], json!(["get", "list", "watch"]));
        (
            rule["apiGroups"][0].as_str().unwrap(),
            rule["resources"].clone(),
        )
    });
    let expected = yaml(
        "'': [events, nodes, pods, services]
apps: [daemonsets, deployments, replicasets, statefulsets]
batch: [jobs]
coordination.k8s.io: [leases]
discovery.k8s.io: [endpointslices]
gateway.networking.k8s.io: [gateways]
networking.k8s.io: [ingresses, networkpolicies]
zoo.example.test: [mice]",
    );
    assert_eq!(rules.collect::<Value>(), expected);
}
