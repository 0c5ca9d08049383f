//! The loaded parsers, and one of them.

use std::path::PathBuf;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;
use toolsift::{Config, Options};

use crate::errors::{from_stream, invalid, with_causes};
use crate::stream::{Setup, Stream};
use crate::{batch, options};

/// The built-in parsers, and the plugins in a folder.
#[pyclass(frozen, module = "toolsift")]
pub struct Parsers(pub toolsift::Parsers);

fn load(py: Python<'_>, config: Config) -> PyResult<toolsift::Parsers> {
    py.detach(|| toolsift::Parsers::load(config))
        .map_err(|error| PyOSError::new_err(with_causes(&error)))
}

/// The built-in parsers, loaded on first use.
pub fn builtin(py: Python<'_>) -> PyResult<&'static toolsift::Parsers> {
    static BUILTIN: PyOnceLock<toolsift::Parsers> = PyOnceLock::new();
    if BUILTIN.get(py).is_none() {
        // Loading inside the cell's lock would leave it locked in a process forked meanwhile.
        let _ = BUILTIN.set(py, load(py, Config::default())?);
    }
    Ok(BUILTIN.get(py).expect("it has been set"))
}

#[pymethods]
impl Parsers {
    #[new]
    #[pyo3(signature = (plugins=None, *, watch=true, allow_override=false))]
    fn new(
        py: Python<'_>,
        plugins: Option<PathBuf>,
        watch: bool,
        allow_override: bool,
    ) -> PyResult<Self> {
        if plugins.is_none() {
            return builtin(py).cloned().map(Self);
        }
        let config = Config {
            plugins,
            allow_override,
            watch,
            ..Config::default()
        };
        load(py, config).map(Self)
    }

    /// The parser of this name or alias. Each of its streams uses the latest version.
    fn find(&self, name: &str) -> PyResult<Parser> {
        Parser::named(&self.0, name)
    }

    /// The own name of each parser.
    #[getter]
    fn names(&self) -> Vec<String> {
        let catalog = self.0.catalog();
        let parsers = catalog.parsers();
        Vec::from_iter(parsers.map(|parser| parser.dialect().name.clone()))
    }

    /// Why each refused file of the folder was refused.
    #[getter]
    fn errors(&self) -> Vec<String> {
        Vec::from_iter(self.0.listing().errors.iter().map(ToString::to_string))
    }

    /// The names of the parsers that read `text` best.
    #[pyo3(signature = (text, **options))]
    fn identify(
        &self,
        py: Python<'_>,
        text: PyBackedStr,
        options: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Vec<String>> {
        let options = options::apply(Options::default(), options)?;
        let readings = py.detach(|| self.0.catalog().identify(&text, &options));
        let readings = readings.map_err(from_stream)?.into_iter();
        Ok(Vec::from_iter(
            readings.map(|reading| reading.parser.dialect().name.clone()),
        ))
    }
}

/// One format's parser.
#[pyclass(frozen, module = "toolsift")]
pub struct Parser {
    /// The version that was current when this was made.
    found: toolsift::Parser,
    /// Where later versions are found, if there can be any.
    updates: Option<toolsift::Parsers>,
}

impl Parser {
    pub fn named(parsers: &toolsift::Parsers, name: &str) -> PyResult<Self> {
        Ok(Self {
            found: parsers.find(name).map_err(from_stream)?,
            updates: Some(parsers.clone()),
        })
    }

    fn setup(&self, keywords: Option<&Bound<'_, PyDict>>) -> PyResult<Setup> {
        Ok(Setup {
            parser: match &self.updates {
                Some(parsers) => parsers.find(self.name()).map_err(from_stream)?,
                None => self.found.clone(),
            },
            options: options::apply(Options::default(), keywords)?,
            is_model: false,
        })
    }
}

#[pymethods]
impl Parser {
    #[new]
    #[pyo3(signature = (name="auto"))]
    fn new(py: Python<'_>, name: &str) -> PyResult<Self> {
        Self::named(builtin(py)?, name)
    }

    /// Loads a plugin. `name` picks one of its parsers, and is needed if it has several.
    #[staticmethod]
    #[pyo3(signature = (path, name=None))]
    fn from_file(py: Python<'_>, path: PathBuf, name: Option<&str>) -> PyResult<Self> {
        let parsers = builtin(py)?;
        let catalog = py.detach(|| parsers.load_file(&path)).map_err(invalid)?;
        let names = catalog.parsers().map(|parser| &*parser.dialect().name);
        let name = match (name, &Vec::from_iter(names)[..]) {
            (Some(name), _) | (None, &[name]) => name,
            (None, names) => {
                return Err(PyValueError::new_err(format!(
                    "{} has several parsers, so name one of: {}",
                    path.display(),
                    names.join(", ")
                )));
            }
        };
        Ok(Self {
            found: catalog.find(name).map_err(from_stream)?,
            updates: None,
        })
    }

    /// Its own name.
    #[getter]
    fn name(&self) -> &str {
        &self.found.dialect().name
    }

    /// Other servers' names for it.
    #[getter]
    fn aliases(&self) -> Vec<String> {
        self.found.dialect().aliases.clone()
    }

    /// Starts a stream.
    #[pyo3(signature = (**options))]
    fn open(&self, options: Option<&Bound<'_, PyDict>>) -> PyResult<Stream> {
        Stream::new(self.setup(options)?)
    }

    /// Parses a whole output.
    #[pyo3(signature = (output, *, finish=None, **options))]
    fn parse<'py>(
        &self,
        output: &Bound<'py, PyAny>,
        finish: Option<&str>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.setup(options)?.parse_to_python(output, finish)
    }

    /// Parses many outputs on all cores, without the GIL.
    #[pyo3(signature = (outputs, *, finish=None, **options))]
    fn parse_batch<'py>(
        &self,
        outputs: &Bound<'py, PyAny>,
        finish: Option<&str>,
        options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        batch::parse(&self.setup(options)?, outputs, finish)
    }

    fn __repr__(&self) -> String {
        format!("Parser('{}')", self.name())
    }
}
