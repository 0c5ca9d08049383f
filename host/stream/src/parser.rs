//! One format's parser, and opening a stream on it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::call_ids::CallIds;
use crate::checker::Checker;
use crate::decoder::Tokens;
use crate::driver::Driver;
use crate::error::{nearest, shortened};
use crate::guest::{Component, Fault, Settings};
use crate::markers::{MarkerCache, MarkerTokens};
use crate::session::{IdleSessions, Session, Setup};
use crate::{
    Description, Dialect, Error, Failure, FinishReason, Message, Options, ReasoningStyle, Stream,
};

/// One dialect of one version of a component. Cloning it is cheap.
#[derive(Clone)]
pub struct Parser(Arc<Shared>);

struct Shared {
    component: Arc<dyn Component>,
    /// Shared by the component's dialects.
    idle: Arc<IdleSessions>,
    dialect: usize,
    seed: fn() -> u64,
    markers: MarkerCache,
}

impl Parser {
    /// One for each of the component's dialects.
    pub(crate) fn all_of(
        component: Arc<dyn Component>,
        seed: fn() -> u64,
    ) -> impl Iterator<Item = Self> {
        let idle = Arc::<IdleSessions>::default();
        (0..component.description().dialects.len()).map(move |dialect| {
            Self(Arc::new(Shared {
                component: component.clone(),
                idle: idle.clone(),
                dialect,
                seed,
                markers: MarkerCache::default(),
            }))
        })
    }

    /// The format that it reads.
    pub fn dialect(&self) -> &Dialect {
        &self.description().dialects[self.0.dialect]
    }

    /// The description of its whole component.
    pub fn description(&self) -> &Description {
        self.0.component.description()
    }

    /// The name of its plugin's file, or `None` for a built-in.
    pub fn plugin_file(&self) -> Option<&str> {
        self.0.component.plugin_file()
    }

    /// Whether it ships with toolsift.
    pub fn is_builtin(&self) -> bool {
        self.plugin_file().is_none()
    }

    /// The reasoning style of this name or alias, in any letter case.
    pub fn reasoning_style(&self, name: &str) -> Result<&ReasoningStyle, Error> {
        let styles = &self.description().reasoning_styles;
        let has_name =
            |style: &&ReasoningStyle| style.names().any(|known| known.eq_ignore_ascii_case(name));
        styles.iter().find(has_name).ok_or_else(|| {
            let name = shortened(name);
            Error::UnknownReasoningStyle {
                parser: self.dialect().name.clone(),
                nearest: nearest(&name, styles.iter().flat_map(ReasoningStyle::names)),
                name,
            }
        })
    }

    /// Parses a whole generation that the model ended itself.
    pub fn parse(&self, text: &str, options: &Options) -> Result<Message, Error> {
        self.open(options)?.parse(text, FinishReason::Stop)
    }

    /// Starts a stream.
    pub fn open(&self, options: &Options) -> Result<Stream, Error> {
        let settings = self.settings(options)?;
        let (session, markers) = self
            .start_session(settings, options)
            .map_err(|fault| self.open_error(fault))?;
        let tokens = (options.vocabulary.clone().zip(markers))
            .map(|(vocabulary, markers)| Tokens::new(vocabulary, markers));
        let checker = Checker::new(
            CallIds::new(options.earlier_calls, self.0.seed),
            options.tools.as_ref().is_none_or(|tools| !tools.is_empty()),
            options.spans,
            self.0.component.output_allowance(),
        );
        let use_lane = !options.no_lane && !options.spans;
        let driver = Driver::new(self.clone(), session, checker, use_lane);
        Ok(Stream::new(driver, tokens))
    }

    /// Opens a stream on an idle instance, or else on a new one.
    fn start_session(
        &self,
        settings: Settings<'_>,
        options: &Options,
    ) -> Result<(Session, Option<Arc<MarkerTokens>>), Fault> {
        let Shared {
            component,
            idle,
            markers: cache,
            ..
        } = &*self.0;
        let vocabulary = options.vocabulary.as_ref();
        let mut setup = Setup {
            settings,
            tools: options.tools.as_ref(),
            markers: vocabulary.and_then(|vocabulary| cache.get(&settings, vocabulary)),
        };
        let mut session = match idle.take(&setup) {
            Some(session) => session.resume()?,
            None => Session::new(component.instantiate()?),
        };
        if let (Some(vocabulary), None) = (vocabulary, &setup.markers) {
            setup.markers = Some(cache.select(session.instance(), &settings, vocabulary)?);
        }
        session.open(&setup)?;
        Ok((session, setup.markers))
    }

    /// Keeps the session of a finished stream for a later one, if its instance allows that.
    pub(crate) fn recycle(&self, session: Session) {
        self.0.idle.keep(session);
    }

    /// The settings without tools and marker tokens.
    fn settings<'a>(&'a self, options: &'a Options) -> Result<Settings<'a>, Error> {
        if let Some(json) = &options.dialect_options {
            serde_json::from_str::<HashMap<String, &RawValue>>(json)
                .map_err(|error| Error::InvalidOptions(error.to_string()))?;
        }
        let style = options
            .reasoning_style
            .as_deref()
            .map(|name| self.reasoning_style(name));
        Ok(Settings {
            dialect: &self.dialect().name,
            tools: None,
            unknown_tools: options.unknown_tools,
            reasoning_open: options.reasoning_open,
            reasoning_style: style.transpose()?.map(|style| style.name.as_str()),
            options: options.dialect_options.as_deref().unwrap_or("{}"),
            marker_tokens: &[],
            spans: options.spans,
        })
    }

    fn open_error(&self, fault: Fault) -> Error {
        match fault {
            Fault::Busy { limit } => Error::Busy { limit },
            Fault::Reported(_) => Error::Refused {
                parser: self.dialect().name.clone(),
                reason: fault.to_string(),
            },
            Fault::Trapped(cause) => self.failure(cause, ""),
        }
    }

    pub(crate) fn failure(&self, cause: String, undelivered: &str) -> Error {
        let Description { name, version, .. } = self.description();
        Error::Failed(Box::new(Failure {
            parser: self.dialect().name.clone(),
            origin: format!(
                "{name} {version}, {}",
                self.plugin_file().unwrap_or("built in")
            ),
            cause,
            undelivered: undelivered.to_owned(),
        }))
    }
}

impl fmt::Debug for Parser {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Parser")
            .field(&self.dialect().name)
            .finish()
    }
}
