//! The plugins of one process.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rj_config::{Arguments, Plugins};
use rj_files::json::Origin;
use rj_plugin_abi::{Allocation, AllocationKind, Text, Wants};

use crate::arguments::Refusal;
use crate::library::Library;
use crate::plugin::Plugin;
use crate::profile::Profile;
use crate::services::{self, Shared};
use crate::sinks::Sinks;
use crate::timeline::Timeline;
use crate::{Error, Override, arguments, exit, lock};

pub struct Host {
    pub(crate) plugins: Vec<Plugin>,
    /// What they all want of every instruction.
    pub(crate) wants: Wants,
    pub(crate) shared: Arc<Shared>,
    pub(crate) profile: Option<Profile>,
    pub(crate) timeline: Timeline,
    pub(crate) dispatches: AtomicU64,
    /// Waits a while for the devices to finish their work.
    drain: OnceLock<Box<dyn Fn() + Send + Sync>>,
    at_finish: OnceLock<Box<dyn Fn() + Send + Sync>>,
    /// Held while plugins shut down, so that a second way of ending waits for the first.
    ending: Mutex<()>,
}

/// Makes sure that the plugins can run, and empties their files. `settings` gets what each is to be given.
pub fn prepare(settings: &mut Plugins, overrides: &[Override]) -> Result<(), Error> {
    settings.sink_dir = settings.sink_dir.take().map(|dir| std::path::absolute(&dir).unwrap_or(dir));
    // Every name and argument is checked before any file is emptied.
    for (name, given) in &mut settings.list {
        *given = open(name, given, overrides, &settings.origin)?.1;
    }
    Host::create(settings, true).map(drop)
}

/// A plugin's library, and all of its arguments.
fn open(
    name: &str,
    given: &Arguments,
    overrides: &[Override],
    origin: &Origin,
) -> Result<(Library, Arguments), Error> {
    let open = || {
        let library = Library::open(name)?;
        let overrides = overrides.iter().filter(|each| each.plugin == name);
        arguments::resolve(library.schema, given, overrides).map(|arguments| (library, arguments))
    };
    open().map_err(|Refusal { key, problem }| {
        let keys: Vec<&str> = [name].into_iter().chain(key.as_deref()).collect();
        Error::Plugin(origin.blame(&keys, Error::of(name)(problem)))
    })
}

/// How many bytes must be left unused after an allocation that plugins are told of.
pub fn red_zone(bytes: u64) -> u64 {
    (bytes / 8).clamp(4 << 10, 1 << 20).next_multiple_of(4 << 10)
}

impl Host {
    /// Loads and starts the plugins. They shut down when the host is dropped or the process ends.
    pub fn start(settings: &Plugins) -> Result<Arc<Self>, Error> {
        let host = Arc::new(Self::create(settings, false)?);
        host.plugins.iter().for_each(|plugin| _ = plugin.init());
        exit::watch(&host);
        Ok(host)
    }

    fn create(settings: &Plugins, is_trial: bool) -> Result<Self, Error> {
        let shared = Arc::new(Shared { findings_file: settings.findings_file.clone(), ..Shared::default() });
        let mut plugins = Vec::new();
        for (name, given) in &settings.list {
            let (library, arguments) = open(name, given, &[], &settings.origin)?;
            let sinks = Sinks::open(settings, name, is_trial)?;
            let table = services::table(name, plugins.len(), sinks, shared.clone(), is_trial);
            plugins.push(Plugin::create(&library, &arguments, table).map_err(Error::of(name))?);
        }
        let profile = settings.profiled.then(|| Sinks::open(settings, "profile", is_trial)).transpose()?;
        let wants =
            plugins.iter().fold(Profile::WANTS.when(settings.profiled), |all, plugin| all | plugin.wants);
        let profile = profile.filter(|_| !is_trial).map(Profile::new);
        // A trial's plugins were never started, so they are destroyed without shutting down.
        plugins.retain(|_| !is_trial);
        Ok(Self {
            plugins,
            wants,
            shared,
            profile,
            timeline: Timeline::default(),
            dispatches: 0.into(),
            drain: OnceLock::new(),
            at_finish: OnceLock::new(),
            ending: Mutex::default(),
        })
    }

    /// `drain` is called when the program exits, before the plugins shut down.
    pub fn before_exit(&self, drain: impl Fn() + Send + Sync + 'static) {
        let _ = self.drain.set(Box::new(drain));
    }

    /// `action` is called whenever the plugins are shut down, which can be more than once.
    pub fn at_finish(&self, action: impl Fn() + Send + Sync + 'static) {
        let _ = self.at_finish.set(Box::new(action));
    }

    pub fn wants_allocations(&self) -> bool {
        self.wants.has(Wants::ALLOCATIONS)
    }

    /// Memory has come or gone; see [`Allocation`].
    pub fn allocation(
        &self,
        kind: AllocationKind,
        function: &std::ffi::CStr,
        address: u64,
        bytes: u64,
        freed: bool,
    ) {
        let red_zone = if freed || kind == AllocationKind::MAPPING { 0 } else { red_zone(bytes) };
        let allocation = Allocation { address, bytes, function: Text::new(function), kind, freed, red_zone };
        let is_told =
            |plugin: &&Plugin| kind == AllocationKind::MAPPING || plugin.wants.has(Wants::ALLOCATIONS);
        self.plugins.iter().filter(is_told).for_each(|plugin| _ = plugin.allocation(&allocation));
    }

    /// Shuts the plugins down, and tells whether any has found something.
    pub fn finish(&self) -> bool {
        let _alone = lock(&self.ending);
        self.plugins.iter().for_each(Plugin::shutdown);
        self.profile.iter().for_each(Profile::finish);
        self.at_finish.get().inspect(|action| action());
        self.shared.has_findings.load(Ordering::Relaxed)
    }

    /// As [`Self::finish`], for a program that has called `exit`.
    pub fn exit(&self) -> bool {
        if let Some(drain) = self.drain.get().filter(|_| self.plugins.iter().any(Plugin::is_running)) {
            drain();
        }
        self.finish()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.finish();
    }
}
