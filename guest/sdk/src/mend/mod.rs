//! Mending one wrong delimiter, in any grammar.
//!
//! The form is read again with each delimiter near the fault added, dropped or replaced. A mend is
//! made only if all the edits that give a sound call give the same one, and that call continues
//! what the client has. The edit then goes into the input, and the form is read a last time.

mod delimiters;
mod edits;
mod fit;
mod trial;

use crate::form::Form;
use crate::reader::{Reader, Suspicion};
use crate::transcript::ended_length;
use crate::writer::{Mend, Sink, Writer};
use edits::{Edit, Site};
use fit::Rank;
use trial::{OverBudget, Trials};

/// How much input after a fault may belong to the wrong delimiter.
const WINDOW_BYTES: usize = 96;

/// What came of looking for a mend.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    /// The reader is back at the start of the mended text, which this one of the forms reads.
    Mended(usize),
    /// Two readings remain, or the only one is not what the client has been sent.
    Ambiguous,
    Nothing,
}

/// A sound reading.
struct Reading {
    form: usize,
    edit: Edit,
    rank: Rank,
    transcript: String,
}

/// Looks for the mend of the form that `reader` has been reading, which is one of `forms`.
/// `suspicion` is what the grammar raised, if it could also read on.
pub(crate) async fn search(
    reader: &Reader,
    forms: &[&Form<'_>],
    suspicion: Option<Suspicion>,
) -> Verdict {
    let is_live = matches!(reader.writer.borrow().sink, Sink::Client);
    let Some(mut trials) = Trials::new(reader).filter(|_| is_live) else {
        return Verdict::Nothing;
    };
    let outcome = try_edits(&mut trials, forms, suspicion).await;
    outcome.unwrap_or(Verdict::Nothing)
}

async fn try_edits(
    trials: &mut Trials<'_>,
    forms: &[&Form<'_>],
    suspicion: Option<Suspicion>,
) -> Result<Verdict, OverBudget> {
    let reader = trials.reader;
    // Unedited, each form shows where it fails and what it has sent.
    let (mut fault, mut sent, mut furthest_forms) = (0..0, String::new(), Vec::new());
    for (index, form) in forms.iter().enumerate() {
        let Some((own, transcript)) = trials.unedited(form, suspicion.is_some()).await? else {
            continue;
        };
        if own.start > fault.start {
            (fault, sent) = (own.clone(), transcript);
            furthest_forms.clear();
        }
        if own.start == fault.start {
            fault.end = fault.end.max(own.end);
            furthest_forms.push(index);
        }
    }
    if furthest_forms.is_empty() {
        return Ok(Verdict::Nothing);
    }
    let (text, settled, fault) = trials.take_window(fault.end, WINDOW_BYTES).await;

    let mut readings: Vec<Reading> = Vec::new();
    for index in furthest_forms {
        let site = Site::new(
            reader,
            forms[index],
            &text,
            settled,
            &sent,
            suspicion == Some(Suspicion::Tag),
        );
        let mut edits = site.edits_near(fault);
        // Edits are taken from the end, and each sound one may add its rivals.
        edits.reverse();
        let mut has_rivals = false;
        while let Some(edit) = edits.pop() {
            if readings.iter().any(|sound| sound.edit.supersedes(&edit)) {
                continue;
            }
            let Some(transcript) = trials.edited(forms[index], &text, settled, &edit).await? else {
                continue;
            };
            let known = readings.iter().find(|known| known.transcript == transcript);
            let rank = known.map(|known| known.rank.for_edit(&edit));
            let Some(rank) = rank.or_else(|| fit::rank(&site, &edit, &transcript)) else {
                continue;
            };
            if !has_rivals && edit.is_of_bracket() {
                has_rivals = true;
                edits.extend(site.rivals_of(&edit));
            }
            readings.push(Reading {
                form: index,
                edit,
                rank,
                transcript,
            });
        }
    }

    let best_rank = readings.iter().map(|reading| reading.rank).min();
    readings.retain(|reading| Some(reading.rank) == best_rank);
    let Some(best) = readings.first() else {
        return Ok(Verdict::Nothing);
    };
    let is_unique = readings.iter().all(|one| one.transcript == best.transcript);
    if !is_unique || !best.transcript.starts_with(&sent) {
        return Ok(Verdict::Ambiguous);
    }
    let offset = trials.apply(&text, settled, &best.edit);
    let change = best.edit.describe(&text).into();
    let writer = &mut *reader.writer.borrow_mut();
    let mut mends = std::mem::take(&mut writer.mends);
    // Those of a call that the client has nothing of are noted again as it is read.
    mends.retain(|_| ended_length(&sent) < sent.len());
    mends.push(Mend { offset, change });
    *writer = Writer {
        mends,
        ..Writer::default()
    };
    if !sent.is_empty() {
        writer.sink = Sink::CatchUp(sent.len());
    }
    Ok(Verdict::Mended(best.form))
}
