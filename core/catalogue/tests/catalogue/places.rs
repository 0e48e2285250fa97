//! Where elements are found.

use pyml_catalogue::Dependency;

use crate::world::*;

fn registered(name: &str) -> String {
    format!(
        "import backend
class A(backend.VideoTransform): pass
if backend.BACKEND == 'gst':
    __gstelementfactory__ = backend.register_gst_element('{name}', A)"
    )
}

#[test]
fn a_folder_counts_once_and_two_may_hold_the_same_file_name() {
    let mut world = World::new();
    for (folder, name) in [("mine", "one"), ("plugins/python", "two")] {
        world.write(&format!("{folder}/caps.py"), format!("CAPS = 'text/{name}'"));
        world.write(
            &format!("{folder}/x.py"),
            format!("import caps\n{}", element(name, "INPUT_CAPS = caps.CAPS")),
        );
    }
    std::os::unix::fs::symlink(world.path("plugins/python"), world.path("link")).unwrap();
    world.set("PYML_PATH", "mine::absent:link:./mine");
    world.set("GST_PLUGIN_PATH_1_0", "plugins");
    let catalogue = world.scan();
    assert_eq!((names(&catalogue), &catalogue.problems[..]), (vec!["one", "two"], &[][..]));
    assert_eq!(catalogue.folders, [world.path("mine"), world.path("plugins/python")]);
    assert_eq!(entry(&catalogue, "two").description.class.input_caps.as_deref(), Some("text/two"));
    assert!(catalogue.watched.contains(&Dependency::PythonFiles(world.path("absent"))));
}

#[test]
fn entry_points_name_modules_and_packages() {
    let world = World::new();
    world.write("site/kit/__init__.py", "raise SystemExit");
    world.write("site/kit/parts/__init__.py", "");
    world.write("site/kit/parts/a.py", element("a", ""));
    world.write("site/kit/other.py", element("other", ""));
    world.write("checkout/solo.py", element("solo", ""));
    world.write("site/solo.pth", world.path("checkout").to_str().unwrap());
    world.write(
        "site/kit-1.dist-info/entry_points.txt",
        "[pyml.elements]\na = kit.parts\nb = solo:solo\nc = gone",
    );
    let catalogue = world.scan();
    assert_eq!(names(&catalogue), ["a", "solo"]);
    assert_eq!(
        (&*entry(&catalogue, "a").module, &*entry(&catalogue, "solo").module),
        ("kit.parts.a", "solo")
    );
    assert_problem(&catalogue, "python", "no module gone");

    assert!(catalogue.watched.contains(&Dependency::Path(world.path("checkout/solo.py"))));
    let site = world.path("site").canonicalize().unwrap();
    let paths = catalogue
        .watched
        .iter()
        .map(|(Dependency::Path(path) | Dependency::PythonFiles(path))| path);
    assert_eq!(paths.filter(|path| path.starts_with(&site)).collect::<Vec<_>>(), [&site]);
}

#[test]
fn modelpipe_elements_have_both_names_and_it_beats_its_older_self() {
    let mut world = World::new();
    let old = world.install_modelpipe("gst_python_ml");
    world.write(&format!("{old}/old.py"), registered("pyml_old"));
    assert_eq!(names(&world.scan()), ["mp_old", "pyml_old"]);

    let new = world.install_modelpipe("modelpipe");
    world.write(&format!("{new}/new.py"), registered("mp_new"));
    let catalogue = world.scan();
    assert_eq!(names(&catalogue), ["mp_new", "pyml_new"]);
    assert_eq!(entry(&catalogue, "pyml_new").module, "new");

    world.set("GST_PLUGIN_PATH", "site/modelpipe/plugins");
    world.write("mine/new.py", "");
    let catalogue = world.scan();
    assert_eq!(catalogue.problems, []);
    assert!(entry(&catalogue, "mp_new").module.ends_with("plugins/python/new.py"));
}
