//! A model together with the loaded parsers: which of them reads it, and the prompts that go with that.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use toolsift_api::{Error, Request};
use toolsift_stream::Catalog;

use crate::detect::{Detection, Samples, detect_with};
use crate::format::Format;
use crate::model::Model;
use crate::template::Conversation;

/// Finds a model's format among parsers that may change, and renders requests for it.
pub struct Prompter {
    model: Model,
    catalog: Box<dyn Fn() -> Arc<Catalog> + Send + Sync>,
    samples: Samples,
    /// What was detected among the parsers of the latest catalog.
    detected: Mutex<(Weak<Catalog>, Arc<Detection>)>,
}

/// What a prompt depends on besides its request.
#[derive(Clone, Copy, Default)]
pub struct PromptSettings {
    /// Leaves out the generation prompt.
    pub finished: bool,
    /// The local time, in seconds since 1970.
    pub local_seconds: i64,
}

impl Prompter {
    /// `catalog` gives the parsers that are loaded at the moment. Whenever it gives another set,
    /// detection runs again.
    pub fn new(
        model: Model,
        catalog: impl Fn() -> Arc<Catalog> + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let (samples, parsers) = (Samples::new(model.template()), catalog());
        let detection = detect_with(model.template(), &samples, &parsers)?;
        Ok(Self {
            model,
            catalog: Box::new(catalog),
            samples,
            detected: Mutex::new((Arc::downgrade(&parsers), Arc::new(detection))),
        })
    }

    /// Its model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// What the model's template says of its parser.
    pub fn detection(&self) -> Result<Arc<Detection>, Error> {
        self.detect(&(self.catalog)())
    }

    /// The detected format, or that with a parser or a reasoning style of the caller's choice.
    pub fn format(&self, parser: Option<&str>, style: Option<&str>) -> Result<Format, Error> {
        let catalog = (self.catalog)();
        let detection = self.detect(&catalog)?;
        let detected = catalog.find(&detection.parser)?;
        let parser = match parser {
            Some(name) => catalog.find(name)?,
            None => detected.clone(),
        };
        let detected_style = detection
            .reasoning_parser
            .as_deref()
            .filter(|style| parser.reasoning_style(style).is_ok());
        let style = style.or(detected_style);
        Format::new(&self.model, &self.samples, parser, style, &detected)
    }

    /// The prompt for a request's messages, tools and template variables, in which
    /// no message can spell a control token.
    pub fn render(
        &self,
        request: &Request,
        format: &Format,
        settings: PromptSettings,
    ) -> Result<String, Error> {
        let markers = format
            .reasoning
            .iter()
            .flat_map(|pair| [pair.open.trim(), pair.close.trim()]);
        self.model.template().render(Conversation {
            messages: &request.messages,
            tools: request.offered_tools(),
            note: None,
            variables: Some(&request.template_kwargs),
            finished: settings.finished,
            guard: Some(self.model.guard()),
            reasoning_markers: &markers
                .filter(|marker| !marker.is_empty())
                .collect::<Vec<_>>(),
            id_pattern: format.id_pattern(),
            framing: format.framing.as_deref(),
            local_seconds: settings.local_seconds,
        })
    }

    fn detect(&self, catalog: &Arc<Catalog>) -> Result<Arc<Detection>, Error> {
        let lock = || self.detected.lock().unwrap_or_else(PoisonError::into_inner);
        {
            let (seen, detection) = &mut *lock();
            let last_seen = std::mem::replace(seen, Arc::downgrade(catalog));
            if last_seen.as_ptr() == Arc::as_ptr(catalog) && catalog.find(&detection.parser).is_ok()
            {
                return Ok(detection.clone());
            }
        }
        // Plugins run here, so other requests go on with the last result rather than wait.
        let detection = Arc::new(detect_with(self.model.template(), &self.samples, catalog)?);
        let (seen, latest) = &mut *lock();
        if seen.as_ptr() == Arc::as_ptr(catalog) {
            latest.clone_from(&detection);
        }
        Ok(detection)
    }
}
