//! Headers are found however a stream is cut, and damaged ones are passed over.

use pyml_media::container::matroska::RotationFinder;
use pyml_media::container::mp4::MovieFinder;

fn boxed(kind: &[u8; 4], contents: &[u8]) -> Vec<u8> {
    [&(contents.len() as u32 + 8).to_be_bytes()[..], kind, contents].concat()
}

fn element(id: &[u8], contents: &[u8]) -> Vec<u8> {
    [id, &(0x4000 | contents.len() as u16).to_be_bytes(), contents].concat()
}

/// With an audio track first, and a segment of unknown size.
fn matroska(projection: &[u8]) -> Vec<u8> {
    let video = element(b"\xAE", &element(b"\xE0", &element(b"\x76\x70", projection)));
    let tracks = [element(b"\xAE", &element(b"\xE1", b"")), video].concat();
    [
        element(b"\x1A\x45\xDF\xA3", b""),
        b"\x18\x53\x80\x67\x01\xFF\xFF\xFF\xFF\xFF\xFF\xFF".into(),
        element(b"\xEC", &[0; 40]),
        element(b"\x16\x54\xAE\x6B", &tracks),
        element(b"\x1F\x43\xB6\x75", b"frames"),
    ]
    .concat()
}

fn tag(file: &[u8], chunk_len: usize) -> Option<&'static str> {
    let mut finder = RotationFinder::default();
    file.chunks(chunk_len).for_each(|chunk| finder.take(chunk));
    finder.tag()
}

#[test]
fn the_movie_box_is_found_however_a_stream_is_cut() {
    let movie = boxed(b"moov", b"tracks");
    let large = [&1_u32.to_be_bytes()[..], b"mdat", &21_u64.to_be_bytes(), b"moov!"].concat();
    let head = [boxed(b"ftyp", b"isom"), boxed(b"free", b""), large, movie.clone()].concat();
    let file = [&head[..], &boxed(b"moov", b"again")].concat();
    for len in 1..=file.len() {
        let (mut finder, mut taken) = (MovieFinder::default(), 0);
        let found = file.chunks(len).filter_map(|chunk| {
            taken += chunk.len();
            finder.take(chunk).map(|(found, after)| (found, taken - after))
        });
        assert_eq!(found.collect::<Vec<_>>(), [(movie.clone(), head.len())], "in chunks of {len}");
        assert!(!finder.is_gathering());
    }
}

#[test]
fn the_rotation_of_matroska_is_found_however_a_stream_is_cut() {
    for roll in [&(-90_f32).to_be_bytes()[..], &(-90_f64).to_be_bytes()] {
        let file = matroska(&element(b"\x76\x75", roll));
        for len in 1..=file.len() {
            assert_eq!(tag(&file, len), Some("rotate-90"), "in chunks of {len}");
        }
    }
}

#[test]
fn the_roll_of_a_spherical_video_is_not_a_rotation() {
    let roll = element(b"\x76\x75", &90_f32.to_be_bytes());
    assert_eq!(tag(&matroska(&[element(b"\x76\x71", &[1]), roll].concat()), 9), None);
}

#[test]
fn a_damaged_matroska_header_gives_the_same_in_any_pieces() {
    let whole = matroska(&element(b"\x76\x75", &90_f32.to_be_bytes()));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let mut file = whole.clone();
        file[random.usize(..whole.len())] = random.u8(..);
        assert_eq!(tag(&file, random.usize(1..20)), tag(&file, file.len()), "{file:?}");
    }
}
