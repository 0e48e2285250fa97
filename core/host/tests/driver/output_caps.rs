//! The choice of output caps, which every backend leaves to the core.

use pyml_catalogue::{ClassSpec, Convention, Role};
use pyml_host::Contract;
use pyml_media::caps;

use crate::fakes::spec;

const INPUT: &str = "video/x-raw,format=BGR,width=64,height=48,framerate=25/1,colorimetry=sRGB";

fn choose(
    convention: Convention,
    candidates: &str,
    input: Option<&str>,
    on_device: bool,
) -> String {
    let contract = Contract::of(&ClassSpec { convention, ..spec(Role::Transform) }).unwrap();
    let input = input.map(|input| caps::first(input).unwrap());
    let chosen =
        contract.choose_output(caps::parse(candidates).unwrap(), input.as_ref(), on_device);
    let mut chosen = chosen.unwrap();
    chosen.fixate();
    chosen.to_string()
}

#[test]
fn an_output_is_as_like_its_input_as_downstream_allows() {
    let choose = |candidates| choose(Convention::G2g, candidates, Some(INPUT), false);
    assert_eq!(
        choose("video/x-raw,format={RGB,BGR}"),
        "video/x-raw,format=BGR,framerate=25/1,width=64,height=48,colorimetry=sRGB"
    );
    assert_eq!(
        choose("video/x-raw,format=NV12,framerate={10/1,[20/1,30/1]},pixel-aspect-ratio=[1/9,9/1]"),
        "video/x-raw,format=NV12,framerate=25/1,pixel-aspect-ratio=1/1,width=64,height=48"
    );
}

#[test]
fn a_size_is_left_to_a_class_that_can_choose_one_or_that_cannot_keep_the_inputs() {
    let expected = "video/x-raw,format=RGB,framerate=25/1";
    assert_eq!(
        choose(Convention::Pyml, "video/x-raw,format=RGB,width=[1,999]", Some(INPUT), false),
        expected
    );
    assert_eq!(
        choose(Convention::G2g, "video/x-raw,format=RGB,width=[5,995,5]", Some(INPUT), false),
        expected
    );
}

#[test]
fn of_several_alternatives_the_one_with_the_inputs_format_comes_first() {
    let candidates = "video/x-raw,format=RGB; video/x-raw,format=BGR";
    assert!(choose(Convention::Pyml, candidates, Some(INPUT), false).contains("format=BGR"));
}

#[test]
fn a_source_gets_the_defaults() {
    let choose = |convention, candidates| choose(convention, candidates, None, false);
    assert_eq!(choose(Convention::Pyml, "video/x-raw"), "video/x-raw,framerate=30/1");
    assert_eq!(
        choose(Convention::G2g, "video/x-raw"),
        "video/x-raw,framerate=30/1,width=320,height=240"
    );
    assert_eq!(
        choose(Convention::Pyml, "audio/x-raw,rate={8000,48000}"),
        "audio/x-raw,rate=48000,channels=1"
    );
}

#[test]
fn audio_from_other_media_gets_the_default_rate_unless_it_lists_its_own() {
    let choose = |candidates| choose(Convention::Pyml, candidates, Some("text/x-raw"), false);
    assert_eq!(
        choose("audio/x-raw,rate=(int)[ 8000, 96000 ]"),
        "audio/x-raw,rate=48000,channels=1"
    );
    assert_eq!(choose("audio/x-raw,rate={8000,48000}"), "audio/x-raw,rate=8000,channels=1");
}

#[test]
fn an_output_stays_in_the_inputs_memory_if_it_can() {
    let both = "video/x-raw(memory:CUDAMemory); video/x-raw";
    let is_on_device = |candidates, input| {
        choose(Convention::Pyml, candidates, Some(INPUT), input).contains("CUDA")
    };
    assert!(is_on_device(both, true) && !is_on_device(both, false));
    assert!(!is_on_device("video/x-raw", true));
}
