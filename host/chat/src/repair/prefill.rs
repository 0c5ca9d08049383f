//! The calls that a repair's prompt ends with: the complete ones since the last text, and the start of
//! the broken one.

use serde_json::Map;
use toolsift_api::Error;
use toolsift_stream::{Delta, FinishReason, Framing, Stream};

use super::call::{CallFault, Correction};
use super::gate::{Fault, Gate};
use super::rewrite::CallWriter;
use super::target::Target;
use crate::plan::Plan;
use crate::unit::read_prefill;

/// The format's framing, if the parser reads calls that are written in it. For a parser that
/// describes none, it is a guess from the template.
pub(super) fn readable_framing(plan: &Plan) -> Result<Option<&Framing>, Error> {
    let tools = plan.request.offered_tools();
    let (Some(framing), Some(tool)) = (plan.format.framing.as_deref(), tools.first()) else {
        return Ok(None);
    };
    let sample = framing.render(&[(&tool.name, &Map::new())]);
    let message = plan
        .open_parser(false, false, 0)?
        .parse(&sample, FinishReason::Stop)?;
    Ok((!message.tool_calls.is_empty()).then_some(framing))
}

/// The run of calls up to `target`, written anew in the format's framing.
pub(super) fn rewritten_calls(
    plan: &Plan,
    framing: &Framing,
    gate: &Gate,
    target: &Target,
) -> String {
    let earlier_calls = plan.request.earlier_calls() + gate.calls_before_run();
    let mut writer = CallWriter::new(framing, plan.backend.model.guard(), earlier_calls);
    for call in &gate.run {
        writer.call(&call.name, &call.arguments);
    }
    target.open_in(writer)
}

/// The same as the model itself wrote it, for a format without a framing. A second reading finds
/// how much of the output the kept arguments took.
pub(super) fn own_calls(
    plan: &Plan,
    gate: &Gate,
    start: usize,
    reads_ids: bool,
    target: &Target,
) -> Result<String, Error> {
    let mut parser = parser_at_calls(plan, reads_ids, gate)?;
    let (mut ended, mut open_bytes, mut end) = (0, None, start);
    // A parser may give a key only together with its value, so the model writes the key again.
    let kept_bytes = gate.call.as_ref().map(|call| match gate.fault() {
        Some(Fault::Call(CallFault::Value { .. })) => call.sent_json().len(),
        _ => target.restart.kept.len(),
    });
    for (unit, unit_end) in gate.transcript.units_from(start) {
        if ended >= gate.run.len() && open_bytes >= kept_bytes {
            break;
        }
        for delta in unit.push_to(&mut parser)? {
            match delta {
                Delta::CallStart { .. } => open_bytes = Some(0),
                Delta::Arguments { text, .. } => {
                    open_bytes = open_bytes.map(|bytes| bytes + text.len())
                }
                Delta::CallEnd { .. } => (ended, open_bytes) = (ended + 1, None),
                _ => {}
            }
        }
        if ended < gate.run.len() || kept_bytes <= Some(0) || open_bytes <= kept_bytes {
            end = unit_end;
        }
    }
    let guard = plan.backend.model.guard();
    let text = gate
        .transcript
        .prompt_text(start..end, reads_ids.then_some(guard));
    Ok(
        match (&target.restart.correction, &plan.format.call_opening) {
            (Correction::EscapeQuote(quote, more), _) => {
                format!("{text}\\{quote}{}", guard.text(more))
            }
            (_, Some(opening)) if gate.call.is_none() && gate.run.is_empty() => {
                format!(
                    "{opening}{}",
                    guard.text(target.name.as_deref().unwrap_or_default())
                )
            }
            _ => text,
        },
    )
}

/// A parser that is about to read the gate's run of calls.
pub(super) fn parser_at_calls(plan: &Plan, reads_ids: bool, gate: &Gate) -> Result<Stream, Error> {
    let mut parser = plan.open_parser(false, reads_ids, gate.calls_before_run())?;
    // Some formats start inside reasoning.
    if let Some(block) = plan
        .format
        .reasoning
        .first()
        .filter(|block| block.open.is_empty())
    {
        read_prefill(&block.close, &plan.backend.model, reads_ids, |unit| {
            unit.push_to(&mut parser).map(drop)
        })?;
    }
    Ok(parser)
}
