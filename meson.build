project('gst-pyml', version: '0.1.0', license: 'MPL-2.0', meson_version: '>= 1.0',
  default_options: ['buildtype=release'])

foreach library : ['gstreamer-1.0', 'gstreamer-base-1.0', 'gstreamer-video-1.0']
  dependency(library, version: '>= 1.22', method: 'pkg-config')
endforeach
cargo = find_program('cargo', version: '>= 1.92')
python = import('python').find_installation(pure: false)

package_dir = python.get_install_dir() / 'pyml'

# Each is what cargo calls a file, its installed name, and its folder.
products = [
  ['libpyml_runtime.so', '_native.abi3.so', package_dir],
  ['libgstpyml.so', 'libgstpyml.so', package_dir / 'gstreamer-1.0'],
]
cargo_options = []
commands = ['pyml-launch']

g2g = get_option('g2g')
foreach library : ['libavcodec', 'libavformat', 'libswscale', 'libpipewire-0.3', 'libpulse-simple',
   'xkbcommon']
  g2g = g2g.require(dependency(library, required: g2g, method: 'pkg-config').found())
endforeach
if g2g.allowed()
  # The bridge is left out as a target, since its default feature links libpython.
  cargo_options += ['--workspace', '--exclude', 'pyml-g2g-bridge']
  commands += 'pyml-g2g'
endif
foreach command : commands
  products += [[command, command, package_dir / 'bin']]
endforeach

# Arguments: cargo, the source folder and the build folder.
cargo_build = ['set -e', 'cd "$2"',
  ' '.join(['"$1" build --release --locked --target-dir "$3/target"'] + cargo_options)]
outputs = []
folders = []
foreach product : products
  cargo_build += 'cp "$3/target/release/@0@" "$3/@1@"'.format(product[0], product[1])
  outputs += product[1]
  folders += product[2]
endforeach

custom_target('libraries',
  output: outputs,
  command: ['sh', '-c', '; '.join(cargo_build), 'sh', cargo, meson.project_source_root(),
    meson.project_build_root()],
  build_always_stale: true,
  console: true,
  install: true,
  install_dir: folders,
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
foreach command : commands
  if get_option('link-plugin')
    install_symlink(command, pointing_to: get_option('prefix') / package_dir / 'bin' / command,
      install_dir: get_option('bindir'))
  else
    install_data('launcher/forward.sh', rename: command, install_dir: get_option('bindir'),
      install_mode: 'rwxr-xr-x', install_tag: 'runtime')
  endif
endforeach
