//! Runs a graph to its end, and says how that went.

pub(crate) mod signals;
mod stats;

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use g2g_core::element::BoxFuture;
use g2g_core::runtime::{GraphNode, Observer, RunBuilder, RunStats, block_on};
use g2g_core::{Bus, BusHandle, BusMessage, G2gError, Graph};
use g2g_plugins::TokioThreadSpawner;
use g2g_plugins::clock::WallClock;
use g2g_plugins::perfetto_trace::PerfettoTrace;
use pyml_g2g_bridge::{InlineSpawner, set_fallback_bus};
use pyml_host::progress::ProgressLine;
use pyml_host::stats::display;
use pyml_host::watchdog;

use crate::arguments::Options;
use crate::build::{self, LINK_CAPACITY, hosted_failure};
use crate::compat::{demuxer_gate, spin_lock, wayland_display};
use crate::interrupt::{self, Ending};
use crate::progress::Meter;
use crate::run_log::RunLog;

const BUS_CAPACITY: usize = 1 << 16;
/// How often a run is checked for failures and progress.
const POLL: Duration = Duration::from_millis(500);
/// How many more polls the elements get to stop in, after one has failed.
const GRACE_POLLS: u32 = 3;

/// Must come before any other thread starts.
pub(crate) fn prepare_process() {
    // Hooks run on g2g's threads, and Python expects the stack of a main thread.
    for (name, value) in [("RUST_MIN_STACK", "8388608"), wayland_display::DEFAULT] {
        if std::env::var_os(name).is_none() {
            // SAFETY: this is the only thread.
            unsafe { std::env::set_var(name, value) };
        }
    }
}

pub(crate) fn run(mut graph: Graph<GraphNode>, options: &Options) -> Result<(), String> {
    build::prepare(&mut graph);
    let shows_progress = !options.quiet && !options.stats && std::io::stderr().is_terminal();
    let (ending, meter) = (Arc::<Ending>::default(), Meter::new(&graph));
    let has_gates = (shows_progress || options.eos_on_shutdown)
        && !demuxer_gate::insert(&mut graph, &ending, meter.position(), &Arc::default()).is_empty();
    interrupt::wrap_sources(&mut graph, &ending);
    if options.threads {
        spin_lock::use_batch_policy();
    }
    let (wants_eos, demuxed) = (options.eos_on_shutdown, meter.position().clone());
    // A demuxer that has given nothing yet would fail on the part of the file that it has.
    signals::end_run_on_signal(ending, move || {
        wants_eos && !(has_gates && demuxed.load(Relaxed) == 0)
    });
    let trace = options.trace.as_deref().map(|file| {
        PerfettoTrace::create(Path::new(file))
            .map_err(|cause| format!("cannot write {file}: {cause}"))
    });
    let trace = trace.transpose()?;
    let reactor = start_reactor().map_err(|cause| format!("cannot start the runner: {cause}"))?;
    let _inside = reactor.enter();
    let printer = options.messages.then(Printer::start);
    let clock = WallClock::new();

    let mut builder = RunBuilder::new(graph, &clock, LINK_CAPACITY)
        .with_progress(&meter.published)
        .with_ticker(Arc::new(clock));
    if let Some(trace) = &trace {
        builder = builder.with_visit_recorder(trace.clone());
    }
    let observer = options.stats.then(Observer::new);
    if let Some(observer) = &observer {
        display::open();
        builder = builder.with_observer(observer);
    }
    if let Some(printer) = &printer {
        builder = builder.with_bus(&printer.bus);
    }
    if !options.quiet {
        println!("Setting pipeline to PLAYING ...");
    }
    let began = Instant::now();
    let running: BoxFuture<_> = match options.threads {
        true => Box::pin(builder.run_threaded(&InlineSpawner(TokioThreadSpawner))),
        false => Box::pin(builder.run()),
    };
    let mut line = ProgressLine::default();
    let outcome = block_on(watch(running, || {
        observer.iter().for_each(stats::post);
        if shows_progress {
            eprint!("{}", line.update(meter.read(), Instant::now()));
        }
    }));
    if shows_progress {
        eprint!("{}", line.finish(outcome.is_ok() && signals::received().is_none()));
    }
    printer.into_iter().for_each(Printer::finish);
    if let Some(trace) = trace {
        trace.finish().map_err(|cause| format!("cannot write the trace: {cause}"))?;
    }
    if let Some(stats) = outcome?.filter(|_| !options.quiet) {
        let seconds = began.elapsed().as_secs_f64();
        let rate = stats.frames_consumed as f64 / seconds;
        // The run has succeeded whether or not anyone still reads.
        let _ = writeln!(
            std::io::stdout(),
            "{}  run:     {seconds:.2} s wall, {rate:.1} fps",
            stats.report()
        );
    }
    Ok(())
}

/// Serves the elements' timers and sockets from a thread of its own. The
/// runner's thread then waits for a worker without a round of `epoll`.
fn start_reactor() -> std::io::Result<tokio::runtime::Handle> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handle = runtime.handle().clone();
    thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(handle)
}

/// Waits for the run. Chains that a hosted element's failure does not reach are given up.
/// A run that a signal cut short has no statistics.
async fn watch(
    mut running: BoxFuture<'_, Result<RunStats, G2gError>>,
    mut show: impl FnMut(),
) -> Result<Option<RunStats>, String> {
    let (mut failure, mut grace) = (None, 0..GRACE_POLLS);
    // The first poll starts the run.
    let mut wait = Duration::ZERO;
    let outcome = loop {
        match tokio::time::timeout(std::mem::replace(&mut wait, POLL), &mut running).await {
            Ok(outcome) => break outcome,
            Err(_) if failure.is_none() => failure = hosted_failure(),
            Err(_) if grace.next().is_none() => break Err(G2gError::Shutdown),
            Err(_) => {}
        }
        show();
    };
    show();
    if outcome.is_err() {
        watchdog::end_soon();
    }
    // This drops the elements, whose `stop` hooks can still fail.
    drop(running);
    match (failure.or_else(hosted_failure), outcome) {
        (Some(failure), _) => Err(failure),
        (None, Ok(stats)) => Ok(Some(stats)),
        (None, Err(G2gError::Shutdown)) if signals::received().is_some() => Ok(None),
        (None, Err(error)) => {
            Err(RunLog::with_current(|log| log.explain(&error)).unwrap_or_default())
        }
    }
}

/// Prints the bus's records, each as `ELEMENT: JSON`.
struct Printer {
    bus: BusHandle,
    thread: thread::JoinHandle<()>,
}

impl Printer {
    const LAST: BusMessage = BusMessage::Custom(u64::MAX);

    fn start() -> Self {
        let (messages, bus) = Bus::new(BUS_CAPACITY);
        set_fallback_bus(Some(bus.clone()));
        let thread = thread::spawn(move || {
            while let Some(message) = block_on(messages.recv()).filter(|one| *one != Self::LAST) {
                if let BusMessage::MetadataRecord { element, record } = message {
                    // The pipeline continues if the reader closes the pipe.
                    let _ =
                        std::io::stdout().write_all(format!("{element}: {record}\n").as_bytes());
                }
            }
        });
        Self { bus, thread }
    }

    fn finish(self) {
        if block_on(self.bus.post(Self::LAST)).is_ok() {
            // It has nothing to report.
            let _ = self.thread.join();
        }
    }
}
