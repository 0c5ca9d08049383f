//! All the WASI that a guest gets: an empty world, a console, coarse clocks and random numbers.
//!
//! That is enough for the start-up code of Rust's and JavaScript's runtimes. Any other function of
//! WASI 0.2 may be imported, and traps when called. Nothing here can block.

use std::time::{Duration, UNIX_EPOCH};

use wasmtime::component::types::ComponentItem;
use wasmtime::component::{
    Component, ComponentNamedList, ComponentType, Lift, Linker, LinkerInstance, Lower, Resource,
    ResourceType, WasmList,
};
use wasmtime::{Result, StoreContextMut, bail, ensure};

use crate::instance::State;

const MAX_CONSOLE_BYTES: usize = 4096;
const MAX_RANDOM_BYTES: u64 = 64 << 10;
const CLOCK_STEP: Duration = Duration::from_millis(1);

/// Stands for every kind of resource, since none has any state.
type Handle = Resource<()>;
type Host<'a> = LinkerInstance<'a, State>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must match WASI's")]
    Failed(Handle),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

/// Defines each import under the very name that the component uses, so that any 0.2 version links.
pub(crate) fn linker(component: &Component) -> Result<Linker<State>> {
    let engine = component.engine();
    let mut linker = Linker::new(engine);
    for (import, item) in component.component_type().imports(engine) {
        let (interface, version) = import.split_once('@').unwrap_or((import, ""));
        let is_wasi = interface.starts_with("wasi:") && version.starts_with("0.2.");
        let members = match item.ty {
            ComponentItem::ComponentInstance(members)
                if is_wasi || interface.starts_with("toolsift:parser/") =>
            {
                members
            }
            ComponentItem::Type(_) => continue,
            _ => bail!("it imports `{import}`, and a parser may import only WASI 0.2"),
        };
        let mut host = linker.instance(import)?;
        for (name, member) in members.exports(engine) {
            match member.ty {
                ComponentItem::Resource(_) => {
                    host.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?
                }
                ComponentItem::ComponentFunc(_) => define(&mut host, interface, name)?,
                _ => {}
            }
        }
    }
    Ok(linker)
}

fn define(host: &mut Host<'_>, interface: &str, name: &str) -> Result<()> {
    match (interface, name) {
        ("wasi:cli/environment", "get-environment") => {
            answer(host, name, |()| Vec::<(String, String)>::new())
        }
        ("wasi:cli/environment", "get-arguments") => answer(host, name, |()| Vec::<String>::new()),
        ("wasi:cli/environment", "initial-cwd") => answer(host, name, |()| None::<String>),
        ("wasi:filesystem/preopens", "get-directories") => {
            answer(host, name, |()| Vec::<(Handle, String)>::new())
        }
        ("wasi:cli/stdin" | "wasi:cli/stdout" | "wasi:cli/stderr", _) => {
            answer(host, name, |()| Handle::new_own(0))
        }
        (_, "get-terminal-stdin" | "get-terminal-stdout" | "get-terminal-stderr") => {
            answer(host, name, |()| None::<Handle>)
        }

        ("wasi:io/streams", "[method]input-stream.read" | "[method]input-stream.blocking-read") => {
            answer(host, name, |_: (Handle, u64)| {
                Err::<Vec<u8>, _>(StreamError::Closed)
            })
        }
        ("wasi:io/streams", "[method]output-stream.check-write") => {
            answer(host, name, |_: (Handle,)| {
                Ok::<_, StreamError>(MAX_CONSOLE_BYTES as u64)
            })
        }
        (
            "wasi:io/streams",
            "[method]output-stream.write" | "[method]output-stream.blocking-write-and-flush",
        ) => host.func_wrap(name, write_to_console),
        (
            "wasi:io/streams",
            "[method]output-stream.flush" | "[method]output-stream.blocking-flush",
        ) => answer(host, name, |_: (Handle,)| Ok::<_, StreamError>(())),
        // Only streams give out pollables, and those are always ready.
        (
            "wasi:io/streams",
            "[method]input-stream.subscribe" | "[method]output-stream.subscribe",
        ) => answer(host, name, |_: (Handle,)| Handle::new_own(0)),
        ("wasi:io/poll", "[method]pollable.ready") => answer(host, name, |_: (Handle,)| true),
        ("wasi:io/poll", "[method]pollable.block") => {
            host.func_wrap(name, |_, _: (Handle,)| Ok(()))
        }

        ("wasi:clocks/monotonic-clock", "now") => {
            host.func_wrap(name, |store: StoreContextMut<'_, State>, ()| {
                Ok((coarse(store.data().started.elapsed()).as_nanos() as u64,))
            })
        }
        ("wasi:clocks/monotonic-clock", "resolution") => {
            answer(host, name, |()| CLOCK_STEP.as_nanos() as u64)
        }
        ("wasi:clocks/wall-clock", "now") => answer(host, name, |()| {
            datetime(UNIX_EPOCH.elapsed().unwrap_or_default())
        }),
        ("wasi:clocks/wall-clock", "resolution") => answer(host, name, |()| datetime(CLOCK_STEP)),

        (_, "get-random-u64" | "get-insecure-random-u64") => {
            host.func_wrap(name, |_, ()| Ok((getrandom::u64()?,)))
        }
        (_, "get-random-bytes" | "get-insecure-random-bytes") => host.func_wrap(name, random_bytes),
        (_, "insecure-seed") => {
            host.func_wrap(name, |_, ()| Ok(((getrandom::u64()?, getrandom::u64()?),)))
        }

        _ => {
            let refusal = format!("it called `{interface}#{name}`, which parsers may not use");
            host.func_new(name, move |_, _, _, _| bail!("{refusal}"))
        }
    }
}

/// Defines a function that cannot fail and needs no state.
fn answer<Params, Return>(
    host: &mut Host<'_>,
    name: &str,
    function: fn(Params) -> Return,
) -> Result<()>
where
    Params: ComponentNamedList + Lift + 'static,
    Return: Lower + 'static,
{
    host.func_wrap(name, move |_, params| Ok((function(params),)))
}

fn write_to_console(
    mut store: StoreContextMut<'_, State>,
    (_, contents): (Handle, WasmList<u8>),
) -> Result<(Result<(), StreamError>,)> {
    let room = MAX_CONSOLE_BYTES - store.data().console.len();
    let kept = contents.as_le_slice(&store)[..contents.len().min(room)].to_vec();
    store.data_mut().console.extend(kept);
    Ok((Ok(()),))
}

fn random_bytes(_: StoreContextMut<'_, State>, (length,): (u64,)) -> Result<(Vec<u8>,)> {
    ensure!(
        length <= MAX_RANDOM_BYTES,
        "it asked for over {MAX_RANDOM_BYTES} random bytes"
    );
    let mut bytes = vec![0; length as usize];
    getrandom::fill(&mut bytes)?;
    Ok((bytes,))
}

/// A fine clock would help a guest to time its neighbours.
fn coarse(time: Duration) -> Duration {
    Duration::from_millis(time.as_millis() as u64)
}

fn datetime(time: Duration) -> Datetime {
    Datetime {
        seconds: time.as_secs(),
        nanoseconds: coarse(time).subsec_nanos(),
    }
}
