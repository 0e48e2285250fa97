//! The cache, and what a later scan shows.

use std::os::unix::fs::PermissionsExt;
use std::{fs, thread};

use pyml_catalogue::{Interpreter, Value};

use crate::world::*;

fn install_kit(world: &World) {
    world.write("site/kit.py", element("kit", ""));
    world.write("site/kit-1.dist-info/entry_points.txt", "[pyml.elements]\nkit = kit");
}

/// Chooses a script that logs each start, and runs the venv that `.python-version` names.
fn use_shim(world: &mut World) {
    let script = "#!/bin/sh\necho started >>\"$IMPORT_LOG\"\nexec \"$PWD/$(cat .python-version)/bin/python\" \"$@\"";
    world.write("shims/python", script);
    world.write(".python-version", "venv");
    let executable = world.path("shims/python");
    fs::set_permissions(&executable, fs::Permissions::from_mode(0o755)).unwrap();
    world.interpreter = Ok(Interpreter { executable, origin: "PATH" });
}

#[test]
fn edits_additions_and_removals_show_at_once() {
    let world = World::new();
    assert!(world.scan().entries.is_empty());
    world.write("mine/a.py", "import base\nclass A(base.Base):\n    ELEMENT = 'a'");
    for default in 0..9 {
        world.write(
            "mine/base.py",
            format!("from pyml import *\nclass Base(Sink):\n    n = Property({default})"),
        );
        assert_eq!(defaults(&world.scan(), "a"), [Value::Int(default)]);
    }
    install_kit(&world);
    assert_eq!(names(&world.scan()), ["a", "kit"]);
    fs::remove_file(world.path("mine/a.py")).unwrap();
    fs::remove_dir_all(world.path("site/kit-1.dist-info")).unwrap();
    assert!(world.scan().entries.is_empty());
}

#[test]
fn a_warm_scan_starts_nothing_until_a_shim_picks_another_python() {
    let mut world = World::new();
    world.make_venv("bare");
    use_shim(&mut world);
    install_kit(&world);
    world.write("mine/a.py", element("a", "n = pyml.Property(len(''))"));
    let first = world.scan();
    assert_eq!(world.imports(), ["started", "a"]);
    assert_eq!(world.scan(), first);
    assert!(world.imports().is_empty());

    world.write(".python-version", "bare");
    assert_eq!((names(&first), names(&world.scan())), (vec!["a", "kit"], vec!["a"]));
}

#[test]
fn an_element_outlives_a_syntax_error_in_its_file_or_its_base() {
    let world = World::new();
    let base =
        |default| format!("from pyml import *\nclass Base(Sink):\n    n = Property({default})");
    let leaf = "import base\nclass A(base.Base):\n    ELEMENT = 'a'";
    world.write("mine/base.py", base(1));
    world.write("mine/a.py", leaf);
    let known = world.scan().entries;
    for (file, fixed) in [("a.py", leaf.into()), ("base.py", base(2))] {
        for broken in ["\nclass (", "\ndef ("] {
            world.write(&format!("mine/{file}"), broken);
            let catalogue = world.scan();
            assert_problem(&catalogue, file, "syntax error on line 2");
            assert_eq!(catalogue.entries, known);
        }
        world.write(&format!("mine/{file}"), fixed);
        assert_eq!(world.scan().problems, []);
    }
    assert_eq!(defaults(&world.scan(), "a"), [Value::Int(2)]);
}

#[test]
fn elements_outlive_a_broken_interpreter() {
    let mut world = World::new();
    install_kit(&world);
    world.write("mine/a.py", element("a", "n = pyml.Property(len('abc'))"));
    let (known, good) = (world.scan(), world.interpreter.clone());

    let not_python = Interpreter { executable: "/bin/false".into(), origin: "PYML_PYTHON" };
    for broken in [Ok(not_python), Err(pyml_media::error!(Interpreter, "there is no Python"))] {
        world.interpreter = broken;
        let catalogue = world.scan();
        assert_eq!((&catalogue.entries, catalogue.problems.len()), (&known.entries, 1));
    }
    world.interpreter = good;
    assert_eq!(world.scan(), known);
}

#[test]
fn a_corrupt_unwritable_or_contended_cache_changes_no_result() {
    let mut world = World::new();
    world.write("mine/a.py", element("a", "n = pyml.Property(len('abc'))"));
    let scans = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| world.scan())).map(|scan| scan.join().unwrap())
    });
    let expected = world.scan();
    assert!(scans.iter().all(|scan| *scan == expected));

    for file in fs::read_dir(world.path("home/.cache/pyml/catalogue")).unwrap() {
        fs::write(file.unwrap().path(), "{\"context\": [").unwrap();
    }
    assert_eq!(world.scan(), expected);
    world.set("XDG_CACHE_HOME", world.path("mine/a.py"));
    assert_eq!(world.scan(), expected);
}
