project('gst-pyml', version: '0.1.0', license: 'MPL-2.0', meson_version: '>= 1.0',
  default_options: ['buildtype=release'])

foreach library : ['gstreamer-1.0', 'gstreamer-base-1.0', 'gstreamer-video-1.0']
  dependency(library, version: '>= 1.22', method: 'pkg-config')
endforeach
cargo = find_program('cargo', version: '>= 1.92')
python = import('python').find_installation(pure: false)

package_dir = python.get_install_dir() / 'pyml'

# Arguments: cargo, the source folder, the build folder, then the outputs.
cargo_build = '''set -e
runtime=$(realpath -m "$4") plugin=$(realpath -m "$5") launcher=$(realpath -m "$6")
cd "$2"
"$1" build --release --locked --target-dir "$3/target"
cp "$3/target/release/libpyml_runtime.so" "$runtime"
cp "$3/target/release/pyml-launch" "$launcher"
cp "$3/target/release/libgstpyml.so" "$plugin"'''

custom_target('libraries',
  output: ['_native.abi3.so', 'libgstpyml.so', 'pyml-launch'],
  command: ['sh', '-c', cargo_build, 'sh', cargo, meson.project_source_root(),
    meson.project_build_root(), '@OUTPUT@'],
  build_always_stale: true,
  console: true,
  install: true,
  install_dir: [package_dir, package_dir / 'gstreamer-1.0', package_dir / 'bin'],
  install_tag: 'runtime')

foreach package : ['pyml', 'g2g']
  install_subdir('host/python' / package, install_dir: python.get_install_dir(),
    exclude_directories: '__pycache__', install_tag: 'python-runtime')
endforeach

# The plugin finds the package through its own real path, so this is a link.
if get_option('link-plugin')
  install_symlink('libgstpyml.so',
    pointing_to: get_option('prefix') / package_dir / 'gstreamer-1.0' / 'libgstpyml.so',
    install_dir: get_option('libdir') / 'gstreamer-1.0')
endif

# A command finds the package in the same way. A wheel cannot hold a link, so it gets a script.
foreach command : ['pyml-launch']
  if get_option('link-plugin')
    install_symlink(command, pointing_to: get_option('prefix') / package_dir / 'bin' / command,
      install_dir: get_option('bindir'))
  else
    install_data('launcher/forward.sh', rename: command, install_dir: get_option('bindir'),
      install_mode: 'rwxr-xr-x', install_tag: 'runtime')
  endif
endforeach
