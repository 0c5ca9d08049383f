//! Finding a parser by name, and opening a stream on it.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::value::RawValue;

use crate::call_ids::CallIds;
use crate::checker::Checker;
use crate::guest::{Component, Fault, Instance, Settings};
use crate::stream::Tokens;
use crate::{
    Description, Dialect, Error, Failure, FinishReason, Message, Options, ReasoningStyle, Stream,
    Vocabulary,
};

/// How many answers of `select-markers` each parser keeps.
const KEPT_SELECTIONS: usize = 8;

/// An unchanging set of parsers.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    parsers: Vec<Parser>,
    /// From each name and alias, in lower case, to its index in `parsers`.
    names: HashMap<String, usize>,
}

impl Catalog {
    /// Lists the dialects of `components` in order. Of two that claim a name, the later one gets it.
    /// `seed` supplies the randomness for call ids.
    pub fn new(
        components: impl IntoIterator<Item = Arc<dyn Component>>,
        seed: fn() -> u64,
    ) -> Self {
        let mut all = Vec::new();
        for component in components {
            all.extend((0..component.description().dialects.len()).map(|dialect| {
                let (component, selections) = (component.clone(), Mutex::default());
                Parser(Arc::new(Shared {
                    component,
                    dialect,
                    seed,
                    selections,
                }))
            }));
        }
        let mut catalog = Self::default();
        for parser in all {
            let own_name = parser.dialect().name.to_ascii_lowercase();
            let same_name = (catalog.names.get(&own_name).copied()).filter(|&index| {
                catalog.parsers[index]
                    .dialect()
                    .name
                    .eq_ignore_ascii_case(&own_name)
            });
            let index = same_name.unwrap_or(catalog.parsers.len());
            let names = parser.dialect().names();
            catalog
                .names
                .extend(names.map(|name| (name.to_ascii_lowercase(), index)));
            match same_name {
                Some(index) => catalog.parsers[index] = parser,
                None => catalog.parsers.push(parser),
            }
        }
        catalog
    }

    /// Every parser, once. One that replaced another of its name stands in that one's place, and
    /// also answers to its aliases.
    pub fn parsers(&self) -> impl Iterator<Item = &Parser> {
        self.parsers.iter()
    }

    /// The parser of this name or alias, in any letter case. The error suggests the nearest name.
    pub fn find(&self, name: &str) -> Result<Parser, Error> {
        let index = (self.names.get(name)).or_else(|| self.names.get(&name.to_ascii_lowercase()));
        let Some(&index) = index else {
            let known = self
                .parsers
                .iter()
                .flat_map(|parser| parser.dialect().names());
            let name = shortened(name);
            return Err(Error::UnknownParser {
                nearest: nearest(&name, known),
                name,
            });
        };
        Ok(self.parsers[index].clone())
    }
}

/// Names come from requests, so the work and the message spent on one are bounded.
fn shortened(name: &str) -> String {
    name.chars().take(80).collect()
}

fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let distance = |known: &str| 1.0 - strsim::jaro_winkler(&name, known);
    (known.min_by(|a, b| distance(a).total_cmp(&distance(b)))).map(str::to_owned)
}

/// One dialect of one version of a component. Cloning it is cheap.
#[derive(Clone)]
pub struct Parser(Arc<Shared>);

struct Shared {
    component: Arc<dyn Component>,
    dialect: usize,
    seed: fn() -> u64,
    selections: Mutex<VecDeque<Selection>>,
}

/// An answer of `select-markers`, and what it depends on.
struct Selection {
    vocabulary: Weak<Vocabulary>,
    reasoning_style: Option<String>,
    options: String,
    markers: Arc<MarkerTokens>,
}

/// The added tokens that are markers to one parser, in the order of their ids.
pub(crate) struct MarkerTokens {
    ids: Vec<u32>,
    texts: Vec<String>,
}

impl MarkerTokens {
    /// The index and text of the marker that has this token id.
    pub fn find(&self, id: u32) -> Option<(u32, &str)> {
        let index = self.ids.binary_search(&id).ok()?;
        Some((index as u32, &self.texts[index]))
    }
}

impl Parser {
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
        let mut instance = self
            .0
            .component
            .instantiate()
            .map_err(|fault| self.open_error(fault))?;
        let tokens = match &options.vocabulary {
            Some(vocabulary) => Some(Tokens {
                markers: (self.marker_tokens(&mut *instance, &settings, vocabulary))
                    .map_err(|fault| self.open_error(fault))?,
                vocabulary: vocabulary.clone(),
                count: 0.into(),
            }),
            None => None,
        };
        let settings = Settings {
            tools: options.tools.as_deref(),
            marker_tokens: tokens.as_ref().map_or(&[], |tokens| &tokens.markers.texts),
            ..settings
        };
        instance
            .open(&settings)
            .map_err(|fault| self.open_error(fault))?;

        let ids = CallIds::new(
            self.dialect().call_id.clone(),
            options.earlier_calls,
            self.0.seed,
        );
        let calls_allowed = settings.tools.is_none_or(|tools| !tools.is_empty());
        let checker = Checker::new(
            ids,
            calls_allowed,
            options.spans,
            self.0.component.output_allowance(),
        );
        let use_lane = !options.no_lane && !options.spans;
        Ok(Stream::new(
            self.clone(),
            instance,
            checker,
            tokens,
            use_lane,
        ))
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

    fn marker_tokens(
        &self,
        instance: &mut dyn Instance,
        settings: &Settings<'_>,
        vocabulary: &Arc<Vocabulary>,
    ) -> Result<Arc<MarkerTokens>, Fault> {
        let selections = || {
            self.0
                .selections
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let applies = |selection: &&Selection| {
            selection.vocabulary.as_ptr() == Arc::as_ptr(vocabulary)
                && selection.reasoning_style.as_deref() == settings.reasoning_style
                && selection.options == settings.options
        };
        if let Some(selection) = selections().iter().find(applies) {
            return Ok(selection.markers.clone());
        }
        let markers = Arc::new(select_markers(instance, settings, vocabulary)?);
        let mut selections = selections();
        selections.truncate(KEPT_SELECTIONS - 1);
        selections.push_front(Selection {
            vocabulary: Arc::downgrade(vocabulary),
            reasoning_style: settings.reasoning_style.map(str::to_owned),
            options: settings.options.to_owned(),
            markers: markers.clone(),
        });
        Ok(markers)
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

fn select_markers(
    instance: &mut dyn Instance,
    settings: &Settings<'_>,
    vocabulary: &Vocabulary,
) -> Result<MarkerTokens, Fault> {
    let (ids, texts): (Vec<u32>, Vec<&str>) = vocabulary.added_tokens().unzip();
    let count = ids.len();
    let mut is_chosen = vec![false; count];
    for index in instance.select_markers(settings, &texts)? {
        *is_chosen.get_mut(index as usize).ok_or_else(|| {
            Fault::Trapped(format!(
                "it chose added token {index} of {count} as a marker"
            ))
        })? = true;
    }
    let (ids, texts) = (0..count)
        .filter(|&index| is_chosen[index])
        .map(|index| (ids[index], texts[index].to_owned()))
        .unzip();
    Ok(MarkerTokens { ids, texts })
}

impl fmt::Debug for Parser {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Parser")
            .field(&self.dialect().name)
            .finish()
    }
}
