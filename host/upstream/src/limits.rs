//! Token limits for engines that have less room than they can be known to have beforehand.

use std::sync::atomic::Ordering::Relaxed;

use toolsift_api::Error;
use toolsift_chat::{Job, Prompt};

use crate::{Kind, Upstream, failure};

/// SGLang keeps some of the context for speculative decoding, and refuses a limit that needs it.
const SGLANG_RESERVED_TOKENS: usize = 64;

impl Upstream {
    /// Lowers the job's limit to what SGLang has room for.
    pub(crate) fn fit_limit(&self, job: &mut Job) {
        if let (Kind::Sglang, Prompt::Ids(prompt), Some(limit)) =
            (self.kind, &job.prompt, &mut job.max_tokens)
        {
            let room = self
                .room
                .load(Relaxed)
                .saturating_sub(prompt.len() + SGLANG_RESERVED_TOKENS);
            *limit = room.max(1).min(*limit as usize) as u32;
        }
    }

    /// Changes a job that was refused with `error` if only its limit may be at fault, and says so.
    pub(crate) fn refit_limit(&self, job: &mut Job, error: &Error) -> bool {
        let Error::Upstream { code, message, .. } = error else {
            return false;
        };
        let refused_limit = job.max_tokens;
        match job.prompt {
            _ if code.as_deref() != Some(failure::CONTEXT_OVERFLOW) => {}
            // Only the engine knows how many tokens the images take. Without a limit, it uses what is left.
            Prompt::Multimodal(_) => job.max_tokens = None,
            // SGLang's cache may be smaller than the context that it reports.
            _ => {
                self.room
                    .fetch_min(stated_length(message).unwrap_or(usize::MAX), Relaxed);
                self.fit_limit(job);
            }
        }
        job.max_tokens != refused_limit
    }
}

fn stated_length(message: &str) -> Option<usize> {
    let phrases = ["maximum context length is ", "maximum context length of "];
    let (_, rest) = phrases
        .iter()
        .find_map(|phrase| message.split_once(phrase))?;
    rest.split(' ').next()?.parse().ok()
}
