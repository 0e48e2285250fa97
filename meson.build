project('gst-pyml', version: '0.2.0', license: 'MPL-2.0', meson_version: '>= 1.0',
  default_options: ['buildtype=release'])

foreach library : ['gstreamer-base-1.0', 'gstreamer-video-1.0']
  dependency(library, version: '>= 1.22', method: 'pkg-config')
endforeach
gstreamer = dependency('gstreamer-1.0', version: '>= 1.22', method: 'pkg-config')
cargo = find_program('cargo', version: '>= 1.92')
python = import('python').find_installation(get_option('python'), pure: false)

prefix = get_option('prefix')
package_dir = python.get_install_dir() / 'pyml'

# The stable ABI covers every Python but a free-threaded one.
cargo_env = {}
runtime = '_native.abi3.so'
if python.get_variable('ABIFLAGS', '').contains('t')
  cargo_env = {'PYO3_CROSS_PYTHON_VERSION': python.language_version() + 't'}
  runtime = '_native' + python.get_variable('EXT_SUFFIX')
endif

# What pyml-g2g is built with, and Debian's package for each.
g2g_needs = {
  'libavcodec': 'libavcodec-dev',
  'libavformat': 'libavformat-dev',
  'libswscale': 'libswscale-dev',
  'libpipewire-0.3': 'libpipewire-0.3-dev',
  'libpulse-simple': 'libpulse-dev',
  'vpx': 'libvpx-dev',
  'xkbcommon': 'libxkbcommon-dev',
}
g2g = get_option('g2g')
lacking = []
if g2g.allowed()
  foreach library, package : g2g_needs
    if not dependency(library, required: false, method: 'pkg-config').found()
      lacking += package
    endif
  endforeach
  # libclang has no pkg-config file.
  find_libclang = '[ -n "$LIBCLANG_PATH" ] || /sbin/ldconfig -p | grep -q "libclang[-.0-9]*[.]so"'
  if run_command('sh', '-c', find_libclang, check: false).returncode() != 0
    lacking += 'libclang-dev'
  endif
  # It builds the copy of libopus that comes with g2g.
  if not find_program('cmake', required: false).found()
    lacking += 'cmake'
  endif
endif
why_not = g2g.disabled() ? 'the build had -Dg2g=disabled' : 'the build lacked ' + ', '.join(lacking)
g2g = g2g.require(lacking.length() == 0, error_message: why_not)

commands = ['pyml-launch']
if g2g.allowed()
  commands += 'pyml-g2g'
else
  left_out = 'pyml-g2g, and so the g2g backend, was left out, since ' + why_not
  message(left_out)
  # pip hides a build's output, so pyml-launch shows this file when it misses pyml-g2g.
  configure_file(output: 'left-out.txt', command: ['echo', left_out], capture: true,
    install_dir: package_dir, install_tag: 'runtime')
endif

# Each is what cargo calls a file, its installed name, and its folder.
products = [
  ['libpyml_runtime.so', runtime, package_dir],
  ['libgstpyml.so', 'libgstpyml.so', package_dir / 'gstreamer-1.0'],
]
# As in ./dev, so that the two share what they have compiled under one CARGO_TARGET_DIR.
cargo_options = ['--release', '--locked', '--workspace', '--exclude', 'pyml-g2g-bridge', '--lib']
foreach command : commands
  products += [[command, command, package_dir / 'bin']]
  cargo_options += ['--bin', command]
endforeach
if g2g.allowed()
  products += [['examples/libpyml_g2g.so', 'libpyml_g2g.so', package_dir / 'lib']]
  cargo_options += ['--example', 'pyml_g2g']
endif

# Arguments: cargo, the source folder and the build folder.
cargo_build = ['set -e', 'cd "$2"', 'target=${CARGO_TARGET_DIR:-$3/target}',
  ' '.join(['"$1" build --target-dir "$target"'] + cargo_options)]
outputs = []
folders = []
foreach product : products
  cargo_build += 'cp "$target/release/@0@" "$3/@1@"'.format(product[0], product[1])
  outputs += product[1]
  folders += product[2]
endforeach

custom_target('libraries',
  output: outputs,
  command: ['sh', '-c', '; '.join(cargo_build), 'sh', cargo, meson.project_source_root(),
    meson.project_build_root()],
  env: cargo_env,
  build_always_stale: true,
  console: true,
  install: true,
  install_dir: folders,
  install_tag: 'runtime')

foreach package : ['pyml', 'g2g']
  install_subdir('python' / package, install_dir: python.get_install_dir(),
    exclude_directories: '__pycache__', install_tag: 'python-runtime')
  # A wheel takes each source file only once.
  configure_file(input: 'python/stand_in.py', output: package + '.py', copy: true,
    install_dir: package_dir / '_stand_ins', install_tag: 'python-runtime')
endforeach

# The plugin and the commands find the package through their own real paths, so they are linked
# to. Relative links also hold under DESTDIR. A wheel cannot hold a link, so it gets scripts.
if get_option('link-plugin')
  install_subdir('licenses', install_dir: get_option('datadir') / 'doc/gst-pyml')
  plugin_dir = prefix / get_option('libdir') / 'gstreamer-1.0'
  links = {'gstreamer-1.0/libgstpyml.so': plugin_dir}
  foreach command : commands
    links += {'bin' / command: prefix / get_option('bindir')}
  endforeach
  foreach file, folder : links
    relative = run_command(python, '-c', 'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
      prefix / package_dir / file, folder, check: true).stdout().strip()
    install_symlink(file.split('/')[-1], pointing_to: relative, install_dir: folder)
  endforeach
  if plugin_dir != gstreamer.get_variable('pluginsdir')
    summary('For plain gst-launch-1.0', 'export GST_PLUGIN_PATH=' + plugin_dir)
  endif
  site_dir = prefix / python.get_install_dir()
  is_sought = 'import os, site, sys; sys.exit(os.path.normpath(sys.argv[1]) not in site.getsitepackages())'
  if run_command(python, '-c', is_sought, site_dir, check: false).returncode() != 0
    summary('For import pyml outside a pipeline', 'export PYTHONPATH=' + site_dir)
  endif
else
  foreach command : commands
    script = configure_file(input: 'launcher/forward.sh', output: command + '.sh', copy: true)
    install_data(script, rename: command, install_dir: get_option('bindir'),
      install_mode: 'rwxr-xr-x', install_tag: 'runtime')
  endforeach
endif

summary('pyml-g2g', g2g.allowed() ? 'built' : 'left out, since ' + why_not)
