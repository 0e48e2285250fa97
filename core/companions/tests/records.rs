//! Records written and read back, and files that are damaged at random.

use std::fs;
use std::io::Write;

use fastrand::Rng;
use pyml_companions::records::{self, Replay, Times, Writer};
use pyml_media::{Analytics, Classification, Detection, Mask, MediaTimes, Rect, Size, Timing};
use tempfile::NamedTempFile;

const FRAME: u64 = 40_000_000;
const LABELS: [&str; 7] = ["cat", "", "cat_id_7", "猫 \"NaN\"", "a\nb\\", "\0\u{2028}", "x_id_"];
const NAMES: [&str; 9] = [
    "stream_time",
    "capture_time",
    "alert",
    "Ocr",
    "pts",
    "detections",
    "classifications",
    "text",
    "\"\n",
];
const BLOBS: [&str; 6] = [
    "null",
    "-1.50e3",
    "\"Infinity\"",
    "[]",
    r#"{"b": [1, {"c": "}\",\\"}], "a": true}"#,
    "123456789012345678901234567890",
];

fn mask(random: &mut Rng) -> Mask {
    let size = Size { width: random.u32(1..6), height: random.u32(1..6) };
    Mask { size, coverage: (0..size.width * size.height).map(|_| random.u8(..)).collect() }
}

fn analytics(random: &mut Rng) -> Analytics {
    let mut analytics = Analytics::default();
    for _ in 0..random.usize(..4) {
        let [x, y] = [(); 2].map(|()| random.i16(-50..4000).into());
        let [w, h] = [(); 2].map(|()| random.u16(..4000).into());
        let (label, rect) = (random.choice(LABELS).unwrap(), Rect::new(x, y, w, h).unwrap());
        analytics.detections.push(Detection {
            track_id: random.choice([None, Some(7), Some(u64::MAX)]).unwrap(),
            keypoints: random.bool().then(|| [[x + random.f32(), y, random.f32()]].into()),
            mask: (random.u8(..4) == 0).then(|| mask(random).into()),
            ..Detection::new(label.into(), rect, random.f32())
        });
    }
    for _ in 0..random.usize(..3) {
        let label = random.choice(LABELS).unwrap().into();
        analytics.classifications.push(Classification { label, score: random.f32() });
    }
    for _ in 0..random.usize(..4) {
        let (name, blob) = (random.choice(NAMES).unwrap(), random.choice(BLOBS).unwrap());
        analytics.blobs.insert(name.into(), blob.as_bytes().into());
    }
    analytics
}

fn file_of(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    file
}

fn open(file: &NamedTempFile) -> Result<Replay, String> {
    Replay::open(file.path(), drop)
}

fn frame(index: u64) -> Timing {
    Timing { pts: Some(index * FRAME), duration: Some(FRAME) }
}

trait Lookup {
    fn analytics_at(&mut self, timing: Timing) -> Result<Option<Analytics>, String>;
}

impl Lookup for Replay {
    fn analytics_at(&mut self, timing: Timing) -> Result<Option<Analytics>, String> {
        Ok(self.at(0, timing, timing.pts)?.map(|record| record.analytics))
    }
}

fn line(index: u64, analytics: &Analytics) -> String {
    let media = MediaTimes { stream_time: Some(index * FRAME), capture_time: Some(1 << 60) };
    records::of_analytics(Times { pts: Some(index * FRAME), media }, None, analytics)
}

#[test]
fn all_comes_back_from_a_file_in_any_order_and_spelling() {
    for seed in 0..100 {
        let random = &mut Rng::with_seed(seed);
        let written: Vec<_> = (0..20).map(|_| analytics(random)).collect();
        let mut lines: Vec<_> = (0..).zip(&written).map(|(at, one)| line(at, one)).collect();
        random.shuffle(&mut lines);
        let ending = random.choice(["\n", "\r\n", "\n\n", " \r\n\t\r\n", "\n\u{feff}"]).unwrap();
        let start = random.choice(["", "\u{feff}", "\n"]).unwrap();
        let mut replay = open(&file_of(format!("{start}{}", lines.join(ending)))).unwrap();
        for (index, expected) in (0..).zip(written) {
            assert_eq!(replay.analytics_at(frame(index)), Ok(Some(expected)), "seed {seed}");
        }
        assert_eq!(replay.analytics_at(frame(20)), Ok(None));
    }
}

#[test]
fn a_damaged_record_is_refused_by_its_line_or_is_json_and_replays() {
    let (mut refused, random) = (0, &mut Rng::with_seed(1));
    for _ in 0..3000 {
        let mut damaged = line(1, &analytics(random)).into_bytes();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..damaged.len());
            let byte = *random.choice(b"{}[]\",:\\-.e09 \xff\xc3").unwrap();
            match random.u8(..3) {
                0 => damaged[at] = byte,
                1 => damaged.insert(at, byte),
                _ => _ = damaged.remove(at),
            }
        }
        let shown = String::from_utf8_lossy(&damaged);
        let file = file_of([b"{\"pts\":0}\n", &damaged[..], b"\n"].concat());
        match open(&file) {
            Ok(mut replay) => {
                let json = shown.replace("NaN", "0").replace("Infinity", "0");
                serde_json::from_str::<serde::de::IgnoredAny>(&json).expect(&shown);
                (0..3).for_each(|index| _ = replay.analytics_at(frame(index)).expect(&shown));
            }
            Err(cause) => {
                assert!(cause.starts_with(&format!("{}:2: ", file.path().display())), "{cause}");
                refused += 1;
            }
        }
    }
    assert!((1000..2900).contains(&refused), "{refused}");
}

#[test]
fn a_file_cut_anywhere_replays_and_takes_more() {
    for seed in 0..6 {
        let random = &mut Rng::with_seed(seed);
        let [first, cut, next] = [(); 3].map(|()| analytics(random));
        let whole = line(1, &cut).into_bytes();
        for len in 0..=whole.len() {
            let file = file_of([line(0, &first).as_bytes(), b"\n", &whole[..len]].concat());
            let shown = String::from_utf8_lossy(&whole[..len]);
            assert_eq!(open(&file).expect(&shown).analytics_at(frame(0)), Ok(Some(first.clone())));

            Writer::append(file.path(), drop).unwrap().write(&mut line(2, &next)).unwrap();
            let mut replay = open(&file).expect(&shown);
            let kept = (len == whole.len()).then(|| cut.clone());
            let found = [0, 1, 2].map(|index| replay.analytics_at(frame(index)).unwrap());
            assert_eq!(found, [Some(first.clone()), kept, Some(next.clone())]);
        }
    }
}

#[test]
fn appending_keeps_a_last_line_that_is_not_half_a_record() {
    for text in ["notes", "{\"a\": oops} and more", "{\"pts\": 1}"] {
        let file = file_of(text);
        Writer::append(file.path(), |warning| panic!("{warning}")).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), format!("{text}\n"));
    }
}

#[test]
fn the_nearest_record_within_half_a_frame_counts_and_of_two_runs_the_later() {
    let file = file_of("{\"pts\":1,\"n\":1}\n{\"pts\":1.03,\"n\":2}\n{\"pts\":1.0,\"n\":3}\n");
    let mut replay = open(&file).unwrap();
    let mut at = |ms: u64, span: Option<u64>| {
        let timing = Timing { pts: Some(ms * 1_000_000), duration: span.map(|ms| ms * 1_000_000) };
        replay.analytics_at(timing).unwrap().map(|found| found.blobs["n"][0] as char)
    };
    assert_eq!([at(1014, Some(40)), at(1016, Some(40))], [Some('3'), Some('2')]);
    assert_eq!([at(995, Some(10)), at(994, Some(10))], [Some('3'), None]);
    assert_eq!([at(1050, None), at(1051, None)], [Some('2'), None]);
}

#[test]
fn numbers_that_only_python_writes_become_null() {
    let file = file_of(r#"{"pts": 0, "depth": [NaN, -Infinity, "NaN \" NaN"]}"#);
    let found = open(&file).unwrap().analytics_at(frame(0)).unwrap().unwrap();
    assert_eq!(&*found.blobs["depth"], br#"[null, null, "NaN \" NaN"]"#);
}

#[test]
fn a_file_that_is_rewritten_during_a_replay_is_an_error() {
    for other in ["", "{\"pts\":7}\n"] {
        let file = file_of("{\"pts\":0}\n");
        let mut replay = open(&file).unwrap();
        fs::write(&file, other).unwrap();
        assert!(
            replay
                .analytics_at(frame(0))
                .unwrap_err()
                .ends_with("changed while it was being replayed")
        );
    }
}

#[test]
fn a_list_of_records_and_indented_ones_replay_as_lines_do() {
    for seed in 0..50 {
        let random = &mut Rng::with_seed(seed);
        let written: Vec<_> = (0..5).map(|_| analytics(random)).collect();
        let lines: Vec<_> = (0..).zip(&written).map(|(at, one)| line(at, one)).collect();
        let indented: Vec<_> = lines.iter().map(|it| it.replacen('{', "{\r\n  ", 1)).collect();
        let (first, rest) = (lines[..2].join(", "), lines[2..].join("\n"));
        for text in [
            format!("[{}]", lines.join(",")),
            format!("\u{feff}\n[\n{}\n]\n", indented.join(",\n")),
            indented.concat(),
            format!("[{first}]\n{rest}\n"),
        ] {
            let mut replay = open(&file_of(&text)).expect(&text);
            for (index, expected) in (0..).zip(&written) {
                assert_eq!(replay.analytics_at(frame(index)).unwrap().as_ref(), Some(expected));
            }
        }
    }
}

#[test]
fn what_would_be_misread_is_refused_by_its_line() {
    let boxed = |rest| {
        format!(
            r#"{{"pts":0,"detections":[{{"label":"a","x":0,"y":0,"w":1,"h":1,"score":1,{rest}}}]}}"#
        )
    };
    for (text, cause) in [
        ("[\n{\n\"pts\": 0\n},\n7\n]", ":5: a record is one JSON object"),
        ("[\n{\n\"pts\": 0,\n", ":2: the line ends before its record does"),
        (r#"{"PTS": 0}"#, r#":1: "PTS" would have no effect (did you mean "pts"?)"#),
        (r#"{"pts": 0, "Detections": []}"#, r#"(did you mean "detections"?)"#),
        (&boxed(r#""trackId":3"#), r#"(did you mean "track_id"?)"#),
        (&boxed(r#""track_id":3.5"#), "3.5 is not a whole number"),
        (&boxed(r#""keypoints":[[1]]"#), "a keypoint is [x, y] or [x, y, score]"),
        (r#"{"stream_time": "soon", "pyml-format": 2}"#, r#":1: in "stream_time", invalid type"#),
        (r#"{"stream_time": 0}"#, "no record has a time"),
    ] {
        let refusal = open(&file_of(text)).err().expect(text);
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_file_with_no_records_gets_a_warning() {
    for text in ["", "[]\n"] {
        let mut warnings = Vec::new();
        Replay::open(file_of(text).path(), |warning| warnings.push(warning)).unwrap();
        assert!(warnings.concat().ends_with("has no records"));
    }
}

#[test]
fn stream_time_counts_in_format_2_and_is_a_blob_before_it() {
    let file = file_of(concat!(
        "{\"pts\":0,\"stream_time\":0.04,\"capture_time\":\"noon\"}\n",
        "{\"capture_time\":9,\"n\":1,\"pts\":0,\"stream_time\":0.04,\"pyml-format\":2.0}\n",
        "{\"pyml-format\":2,\"pts\":0.08,\"stream_time\":null,\"m\":1}\n",
    ));
    let mut replay = open(&file).unwrap();
    let mut blobs = |pts, stream_time| {
        let record = replay.at(0, frame(pts), Some(stream_time * FRAME)).unwrap();
        Vec::from_iter(record.into_iter().flat_map(|it| it.analytics.blobs.into_keys()))
    };
    assert_eq!(blobs(0, 7), ["capture_time", "stream_time"]);
    assert_eq!([blobs(7, 1), blobs(0, 1), blobs(2, 7)], [["n"], ["n"], ["m"]]);
    assert!(blobs(1, 0).is_empty());
}
