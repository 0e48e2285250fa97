#[path = "../../../tests/harness/mutations.rs"]
mod mutations;

use pyml_media::{Format, caps};

use crate::mutations::check_all;

const SAMPLES: [&str; 4] = [
    "video/x-raw(memory:CUDAMemory), format=(string){ NV12, RGBA }, width=(int)[1, 9]; text/x-raw",
    "video/x-raw,format=I420,width=321,height=241,framerate=30000/1001,colorimetry=1:4:0:0",
    "audio/x-raw, format=(string)S16LE, layout=interleaved, rate=16000, channels=(int)2",
    r#"application/x-thing, note=(string)"a\;b\,\ \"c\"", streamheader=(buffer)< 01ff, 02 >"#,
];

#[test]
fn caps_that_are_taken_mean_the_same_when_written_out() {
    check_all(5000, &SAMPLES, &["(int)", "(string)", "ANY", "pixel-aspect-ratio=1/0"], |text| {
        let Ok(structures) = caps::parse(text) else { return };
        let twice = [structures.clone(), structures].concat();
        assert_eq!(caps::parse(&caps::join(&twice)).as_ref(), Ok(&twice));
        for (field, _) in &twice[0].fields {
            assert!(!field.is_empty() && twice[0].alternatives(field).is_some());
        }
        if let Ok(format) = Format::parse(text) {
            let again = Format::parse(&format.caps).unwrap();
            assert_eq!(again.geometry(), format.geometry());
        }
    });
}

#[test]
fn a_field_that_would_swallow_the_next_is_refused() {
    for field in ["format={RGB,BGR", "note=\"a", "note=a\\", "note=a\\ ", "=RGB", "format=R\0GB"] {
        assert!(caps::parse(&format!("video/x-raw,{field}")).is_err(), "{field:?}");
    }
}
