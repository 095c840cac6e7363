//! Feedback paths against `kubectl -o jsonpath`.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::jsonpath::JsonPath;
use vitals_lab::Spoke;

/// kubectl visits a mapping's fields in no fixed order, so no path here has several matches in one.
const PATHS: &str = r#"
{.status.phase}
{$.status.ready}
{ .status.up }
{.status.ratio}
{.status.absent.deeper}
{.status.phase.deeper}
{.status.nested}
{.status.with-hyphen}
{.metadata.labels.app\.kubernetes\.io/name}
{.metadata.labels['app\.kubernetes\.io/name']}
{.metadata.labels['app.kubernetes.io/name']}
{['status']['nested.only']}
{.status['phase','ready']}
{.status.nested.*}
{.status.numbers.*}
{.status.numbers[*]}
{.status.numbers[1]}
{.status.numbers[-1]}
{.status.numbers[9]}
{.status.numbers[1:3]}
{.status.numbers[-2:]}
{.status.numbers[:-1]}
{.status.numbers[::2]}
{.status.numbers[2:2]}
{.status.numbers[1:9]}
{.status.numbers[3,0]}
{.status.nested[0]}
{.status.empty[*]}
{..only}
{.status.conditions..type}
{.status.conditions[*].reason}
{.status.conditions[*]['type','status']}
{.status.conditions[?(@.type=="Ready")].status}
{.status.conditions[?(@.type == 'Synced')]}
{.status.conditions[?(@.reason!="Fine")].type}
{.status.conditions[?(@.reason=="a (b), c")].type}
{.status.conditions[?(@.reason)].type}
{.status.conditions[?(@.age>1)].type}
{.status.conditions[?(@.age<=2)].type}
{.status.conditions[?(@.age>=@.limit)].type}
{.status.conditions[?(@.age=="2")].type}
{.status.conditions[?(@.type<"S")].type}
{.status.conditions[?(@.fresh==true)].type}
{.status.numbers[?(@>20)]}
"#;

const TEMPLATES: [&str; 3] = [
    "{.status.ready}/{.status.numbers[*]} {.status.absent}are {.status.phase}",
    r#"{range .status.conditions[*]}{.type}={.status}{"\n"}{end}done"#,
    "is {.status.nested}",
];

const MALFORMED: [&str; 6] = [
    "{.status.phase",
    "{.status.numbers[a]}",
    r#"{.status["phase"]}"#,
    "{.status.numbers[::0]}",
    r#"{.status.conditions[?(@.type="Ready")]}"#,
    r#"{.status.conditions[?(@.age>1 && @.age<3)]}"#,
];

#[tokio::test]
async fn paths_give_what_kubectl_gives() -> Result<()> {
    let object = json!({
        "apiVersion": "example.test/v1",
        "kind": "Widget",
        "metadata": {"name": "a", "labels": {"app.kubernetes.io/name": "web"}},
        "status": {
            "phase": "Running", "ready": 2, "up": true, "ratio": 0.5, "with-hyphen": "x",
            "nested": {"only": [1, {"a": "b"}]}, "numbers": [10, 20, 30, 40], "empty": [],
            "conditions": [
                {"type": "Ready", "status": "True", "reason": "Fine", "age": 1, "limit": 1, "fresh": true},
                {"type": "Synced", "status": "False", "reason": "a (b), c", "age": 2, "limit": 5},
                {"type": "Idle", "status": "Unknown", "age": 3},
            ],
        },
    });
    let spoke = Spoke::shared().await?;
    let kubectl = async |format: &str, path: &str| {
        let output = format!("-o={format}={path}");
        let arguments = ["patch", "--local", "-f=-", "--type=merge", "-p={}", &output];
        spoke
            .kubectl_with_input(&arguments, &object.to_string())
            .await
    };

    for path in PATHS.trim().lines() {
        let matches: Vec<Value> = match kubectl("jsonpath-as-json", path).await {
            Ok(printed) => serde_json::from_str(&printed)?,
            // A path that does not fit the object is an error to kubectl, and absent to Vitals.
            Err(error) if format!("{error:#}").contains("error executing jsonpath") => Vec::new(),
            Err(error) => return Err(error),
        };
        let expected = match matches.as_slice() {
            [] => Value::Null,
            [one] => one.clone(),
            _ => matches.into(),
        };
        for written in [path, path.trim_matches(['{', '}'])] {
            assert_eq!(
                written.parse::<JsonPath>()?.value(&object)?,
                expected,
                "{written}"
            );
        }
    }
    for template in TEMPLATES {
        let expected = kubectl("jsonpath", template).await?;
        assert_eq!(
            template.parse::<JsonPath>()?.value(&object)?,
            expected,
            "{template}"
        );
    }
    for path in MALFORMED {
        assert!(kubectl("jsonpath", path).await.is_err(), "{path}");
        assert!(path.parse::<JsonPath>().is_err(), "{path}");
    }
    Ok(())
}
