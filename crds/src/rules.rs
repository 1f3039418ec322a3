//! Writes the rules of the API's validator into a Workspace's schema, so that the API server refuses the same values.

use agora_api::network::{ENTRY_LENGTH, PROXY_URL_ADVICE, PROXY_URL_PATTERN, entry_pattern};
use agora_api::{
    BROWSER_ARG_LENGTH, Config, NAME_LENGTH, NAME_PATTERN, Rule, forbidden_browser_args_pattern,
};
use schemars::Schema;
use serde_json::{Value, json};

use crate::camel_case;

const VALIDATIONS: &str = "x-kubernetes-validations";

pub(crate) fn add_config_rules(schema: &mut Schema) {
    let mut spec = schema.as_value().clone();
    for &(field, rule) in Config::RULES {
        let field = camel_case(field);
        let pointer = format!("/properties/{}", field.replace('.', "/properties/"));
        add_rule(&mut spec, &field, &pointer, rule);
    }
    *schema = spec.try_into().expect("it is still an object");
}

/// `pointer` leads from `spec` to the schema of the value that the rule is about.
fn add_rule(spec: &mut Value, field: &str, pointer: &str, rule: Rule) {
    let value = spec.pointer_mut(pointer).expect("each rule names a field");
    match rule {
        Rule::Between(min, max) => {
            value["minimum"] = json!(min);
            value["maximum"] = json!(max);
        }
        Rule::Length(min, max) => {
            value["minLength"] = json!(min);
            value["maxLength"] = json!(max);
        }
        Rule::Name => {
            value["maxLength"] = json!(NAME_LENGTH);
            value["pattern"] = json!(NAME_PATTERN);
        }
        // The schema of `Span` refuses zero wherever that type is used.
        Rule::AboveZero => {}
        // Which of the remaining switches are allowed depends on the installation, so the controller checks that.
        Rule::BrowserArg => {
            value["maxLength"] = json!(BROWSER_ARG_LENGTH);
            value[VALIDATIONS] = json!([
                {"rule": "self.matches('^--[a-z]')", "message": "must be a flag, such as --lang=de"},
                {
                    "rule": format!("!self.matches('{}')", forbidden_browser_args_pattern()),
                    "message": "may not open a debugging port, move the profile, weaken the sandbox, run a program, leave the display or choose a proxy (for that, set spec.network.proxy)",
                },
            ]);
        }
        Rule::Hosts => {
            value["maxLength"] = json!(ENTRY_LENGTH);
            value[VALIDATIONS] = json!([{
                "rule": format!("self.matches(r'{}')", entry_pattern()),
                "message": "must be one host (shop, *.corp.example), address or range (10.2.0.0/16), with a port from 1 to 65535 \
                    if you like (db.team:5432), and no scheme, path, space or letters outside ASCII",
            }]);
        }
        // A schema cannot tell which addresses are private, so the controller checks that.
        Rule::PublicInSandbox => {}
        Rule::Proxy => {
            let url = &mut value["properties"]["url"];
            url["maxLength"] = json!(300);
            url[VALIDATIONS] = json!([{"rule": format!("self.matches(r'{PROXY_URL_PATTERN}')"), "message": PROXY_URL_ADVICE}]);
        }
        Rule::List(most, item) => {
            value["maxItems"] = json!(most);
            add_rule(spec, field, &format!("{pointer}/items"), *item);
        }
        Rule::UnsetIf { flag, message } => {
            let validation = json!({
                "rule": format!("!(self.{} && has(self.{field}))", camel_case(flag)),
                "fieldPath": format!(".{field}"),
                "message": message,
            });
            let validations = spec[VALIDATIONS]
                .as_array_mut()
                .expect("the spec has rules of its own");
            validations.insert(0, validation);
        }
    }
}
