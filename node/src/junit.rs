//! A node's results, as JUnit XML.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::results::{Case, Outcome, Results, Suite};
use crate::{report, text};

type Xml = Writer<Vec<u8>>;

/// An attribute whose value XML can hold.
fn plain(value: impl ToString) -> String {
    text([value.to_string()]).trim_end_matches('\n').into()
}

pub fn document(results: &Results) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    element(&mut xml, "testsuites", [("name", "hsa-driver".into())]).write_inner_content(
        |xml| results.suites.iter().try_for_each(|it| suite(xml, it, results)),
    )?;
    Ok(xml.into_inner())
}

fn element<'a, const N: usize>(
    xml: &'a mut Xml,
    name: &'a str,
    attributes: [(&str, String); N],
) -> quick_xml::writer::ElementWriter<'a, Vec<u8>> {
    let attributes = attributes.map(|(name, value)| (name, plain(value)));
    xml.create_element(name).with_attributes(attributes.iter().map(|(name, it)| (*name, &**it)))
}

fn suite(xml: &mut Xml, suite: &Suite, results: &Results) -> io::Result<()> {
    // Few viewers show properties.
    let name = format!("{}{}", suite.name, if results.is_simulated { " (simulated)" } else { "" });
    let [_, failed, skipped] = suite.counts();
    let attributes = [
        ("name", name.clone()),
        ("hostname", results.node.host_name.clone().unwrap_or_default()),
        ("tests", suite.cases.len().to_string()),
        ("failures", failed.to_string()),
        ("errors", 0.to_string()),
        ("skipped", skipped.to_string()),
        ("time", format!("{:.3}", suite.cases.iter().map(|case| case.seconds).sum::<f64>())),
    ];
    let properties = |xml: &mut Xml| {
        report::facts(results).into_iter().try_for_each(|(name, value)| {
            element(xml, "property", [("name", name), ("value", value)]).write_empty().map(drop)
        })
    };
    let contents = |xml: &mut Xml| {
        xml.create_element("properties").write_inner_content(properties)?;
        suite.cases.iter().try_for_each(|it| case(xml, it, &name))
    };
    element(xml, "testsuite", attributes).write_inner_content(contents).map(drop)
}

fn case(xml: &mut Xml, case: &Case, suite: &str) -> io::Result<()> {
    let time = format!("{:.3}", case.seconds);
    let attributes = [("classname", suite.into()), ("name", case.name.clone()), ("time", time)];
    let detail = match &case.outcome {
        Outcome::Failed(reason) => Some(("failure", reason)),
        Outcome::Skipped(reason) => Some(("skipped", reason)),
        Outcome::Passed => None,
    };
    let contents = |xml: &mut Xml| {
        if let Some((kind, reason)) = detail {
            element(xml, kind, [("message", reason.clone())]).write_empty()?;
        }
        if !case.output.is_empty() {
            let output = text(&case.output);
            xml.create_element("system-out").write_text_content(BytesText::new(&output))?;
        }
        Ok(())
    };
    element(xml, "testcase", attributes).write_inner_content(contents).map(drop)
}
