//! Encodes the clips of an `alertrecorder` under test, in a `pyml-launch` of their own.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use pyml_catalogue::installation;
use pyml_companions::{ClipEncoder, ClipFrame, KeptImage};
use pyml_media::{Format, Frame, Result, View};

pub(super) struct LauncherEncoder;

/// Its rows are tight.
struct Image {
    bytes: Vec<u8>,
    view: View,
    format: Arc<Format>,
}

fn image(frame: &ClipFrame) -> &Image {
    frame.kept.image.downcast_ref().expect("made by `keep`")
}

/// The element that makes frames of a run of such images.
fn parser(Image { view, format, .. }: &Image) -> Option<String> {
    let (video, name) = (format.video()?, format.name.as_ref()?.to_lowercase().replace('_', "-"));
    let list = |number: &dyn Fn(&pyml_media::Plane) -> usize| {
        view.planes().iter().map(|plane| number(plane).to_string()).collect::<Vec<_>>().join(",")
    };
    let (size, (frames, seconds)) = (video.geometry.size, video.framerate.unwrap_or((25, 1)));
    Some(format!(
        "rawvideoparse format={name} width={} height={} framerate={frames}/{seconds} \
         plane-strides=<{}> plane-offsets=<{}> frame-size={}",
        size.width,
        size.height,
        list(&|plane| plane.shape.row_bytes),
        list(&|plane| plane.address - view.address()),
        view.bytes()
    ))
}

/// Runs `source`, which reads the `images` from its standard input, into the encoder and the file.
fn run(
    source: &str,
    description: &str,
    file: Stdio,
    mut images: impl Iterator<Item = ClipFrame>,
) -> Result<(), String> {
    let line = format!("{source} ! videoconvert ! {description} ! filesink location=/dev/stdout");
    let mut command = Command::new(installation::package().join("bin/pyml-launch"));
    command.args(["--backend", "gst", "-q", &line]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.stdout(file).spawn().map_err(|cause| format!("pyml-launch: {cause}"))?;
    let mut input = child.stdin.take().expect("a pipe");
    // A launcher that stops reading says why.
    let _ = images.try_for_each(|frame| input.write_all(&image(&frame).bytes));
    drop(input);
    let ended = child.wait_with_output().map_err(|cause| cause.to_string())?;
    let complaint = || String::from_utf8_lossy(&ended.stderr).trim().into();
    ended.status.success().then_some(()).ok_or_else(complaint)
}

impl ClipEncoder for LauncherEncoder {
    fn check(&self, description: &str) -> Result<(), String> {
        run("videotestsrc num-buffers=1", description, Stdio::null(), std::iter::empty())
    }

    fn keep(&self, frame: &Frame) -> Result<KeptImage> {
        let source = frame.buffer.map(false)?;
        let mut bytes = vec![0; source.bytes()];
        let view = View::tight(bytes.as_mut_ptr() as usize, source.shapes());
        // SAFETY: the frame is mapped, and the target is new.
        unsafe { source.copy_to(&view) }?;
        let image = Arc::new(Image { bytes, view, format: frame.format.clone() });
        Ok(KeptImage { image, bytes: view.bytes() })
    }

    fn write(
        &self,
        description: &str,
        path: &Path,
        frames: Box<dyn Iterator<Item = ClipFrame> + Send>,
    ) -> Result<(), String> {
        let mut frames = frames.peekable();
        let parser =
            frames.peek().and_then(|first| parser(image(first))).ok_or("it has no video")?;
        let file = std::fs::File::create(path).map_err(|cause| cause.to_string())?;
        run(&format!("fdsrc ! {parser}"), description, file.into(), frames)
    }
}
