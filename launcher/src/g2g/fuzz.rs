//! Seeded mutations of good pipelines, through the splitter, the parser and every rule.

#[path = "../../../tests/harness/mutations.rs"]
mod mutations;

use pyml_catalogue::Catalogue;

use super::pipeline::Pipeline;
use super::rules::RULES;
use super::{parse, spell};
use crate::words;

const SAMPLES: [&str; 7] = [
    "uridecodebin uri=file:///a%20b.mp4 ! queue ! x264enc bitrate=5 tune=a ! rtph264pay pt=96 ! udpsink",
    "udpsrc caps=application/x-rtp ! rtph264depay ! qtdemux name=d d. ! queue ! decodebin ! videoflip video-direction=8 ! a",
    "videotestsrc pattern = 18 ! video/x-raw, width=(int)64 ! tee name=t t. ! queue ! fakesink sync=no t. ! pysink py::a='b c'",
    "filesrc location=a.raw ! audio/x-raw,format={S16LE,F32LE},rate=[8000,48000] ! pyelement module=\"x y.py\" ! filesink",
    "a ! m.sink_0 b ! m.sink_1 mp_streammux name=m ! mp_streamdemux name=d d.src_1 ! c d.src_0 ! e",
    "nvdec ! cudascale ! video/x-raw(memory:CUDAMemory),width=8 ! cudadownload ! video/x-raw;video/x-raw ! fakesink",
    r#"a ! mp_metareplay location=r ! videoflip ! mp_alert rules={"class":"cat"} ! mp_alertrecorder location=%s ! q ! mp_metasink"#,
];

fn read(text: &str) -> Option<Pipeline> {
    let words = pyml_host::line::split(text.as_ref()).ok()?;
    let words: Vec<_> = words.into_iter().map(|word| word.into_string().unwrap()).collect();
    parse::parse(&words, &Catalogue::default()).ok()
}

#[test]
fn a_pipeline_is_refused_or_rewritten_with_no_chain_left_empty() {
    let words = [" ! ", " t. ", " name=t ", " nvdec ", " cudaconvert ", " filesrc ", "py::"];
    let mut rewritten = 0;
    mutations::check_all(3000, &SAMPLES, &words, |text| {
        let Some(mut pipeline) = read(text) else { return };
        if RULES.iter().all(|rule| rule(&mut pipeline).is_ok()) {
            assert!(pipeline.chains.iter().all(|chain| !chain.is_empty()));
            assert!(spell::words(&pipeline).iter().all(|word| !word.is_empty()));
            rewritten += 1;
        }
    });
    assert!(rewritten > 300);
}

#[test]
fn a_quoted_word_is_split_as_itself() {
    mutations::check_all(3000, &["a=b c", "it's", "\"x\\\""], &[], |word| {
        let quoted = String::from_utf8(words::quote(word.as_ref())).unwrap();
        assert_eq!(pyml_host::line::split(quoted.as_ref()).unwrap(), [word]);
    });
}
