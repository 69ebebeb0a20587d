project('sheen', 'c',
  version: '0.5.1',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true'],
)

cc = meson.get_compiler('c')
fs = import('fs')
sanitized = get_option('b_sanitize') != 'none'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DFUSE_USE_VERSION=35',
  '-DSHEEN_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wformat-security',
    '-Wstrict-prototypes',
    '-Werror=implicit-function-declaration',
    '-fstack-protector-strong',
    '-fstack-clash-protection',
    '-fcf-protection',
  ),
  language: 'c',
)
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,-z,relro', '-Wl,-z,now'), language: 'c')

if sanitized
  # Fortified calls would bypass the sanitizers' interceptors.
  add_project_arguments('-U_FORTIFY_SOURCE', '-fno-sanitize-recover=all', language: 'c')
  # Their reports need only line numbers, and the rest is slow to compile and link.
  add_project_arguments('-g1', language: 'c')
  # gcc's shared UBSan runtime ignores log_path when it is loaded beside ASan's.
  if cc.get_id() == 'gcc' and get_option('b_sanitize') == 'address,undefined'
    add_project_link_arguments('-static-libasan', '-static-libubsan', language: 'c')
  endif
elif get_option('optimization') not in ['0', 'plain']
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

threads = dependency('threads')
libraries = [
  threads,
  dependency('fuse3', version: '>= 3.10', include_type: 'system'),
  dependency('jansson'),
  dependency('libcrypto', version: '>= 3.0'),
  dependency('libisal'),
  dependency('liblz4'),
  dependency('libssl', version: '>= 3.0'),
  dependency('libxxhash', version: '>= 0.8'),
  dependency('libzstd'),
  dependency('lmdb'),
  dependency('yaml-0.1'),
  # Loaded when they are needed: see src/engine/pg_library.h, src/bucket/libraries.h and src/csi/libraries.h.
  dependency('expat', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('libcurl', version: '>= 7.68', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('libmicrohttpd', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('libnghttp2', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('libprotobuf-c', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  dependency('libpq', include_type: 'system').partial_dependency(compile_args: true, includes: true),
  cc.find_library('dl', required: false),
  cc.find_library('m'),
]

# Meson does not notice a new file by itself; scripts/build does, and reconfigures.
sources = {}
foreach kind : ['library', 'main', 'support', 'sim', 'unit', 'fuzz', 'tools', 'work', 'fleet']
  sources += {kind: run_command('scripts/sources', kind, check: true).stdout().split()}
endforeach

preload = custom_target('ganesha_preload', input: 'src/cli/preload/ganesha.c', output: 'ganesha_preload.c',
  command: [find_program('scripts/embed'), 'ganesha_preload', '@INPUT@', '@OUTPUT@', cc.cmd_array()])
# Never built; it puts the file in compile_commands.json for the linter.
static_library('preload', 'src/cli/preload/ganesha.c', c_args: '-U_FORTIFY_SOURCE', build_by_default: false)
boot_scripts = custom_target('boot_scripts', output: 'boot_scripts.c',
  input: ['src/cli/boot/common.sh', 'src/cli/boot/client.sh', 'src/cli/boot/disks.sh', 'src/cli/boot/server.sh'],
  command: [find_program('scripts/embed-scripts'), 'boot', '@OUTPUT@', '@INPUT@'])

page = custom_target('page', output: 'page.c',
  input: ['src/web/page/index.html', 'src/web/page/page.css', 'src/web/page/page.js', 'src/web/page/chart.js',
    'src/web/page/format.js', 'src/web/page/icon.svg'],
  command: [find_program('scripts/embed-page'), '@OUTPUT@', '@INPUT@'])

csi_messages = custom_target('csi_messages', input: 'src/csi/csi.proto', output: ['csi.pb-c.c', 'csi.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@SOURCE_ROOT@/src/csi', '--c_out=@OUTDIR@', 'csi.proto'])

src = include_directories('src')
core = declare_dependency(
  link_with: static_library('core', sources['library'], preload, page, boot_scripts, csi_messages,
    include_directories: src, dependencies: libraries),
  sources: csi_messages[1],
  include_directories: src,
  dependencies: libraries,
)

foreach main : sources['main']
  sheen = executable('sheen', main, dependencies: core, install: true)
  foreach name : ['lfs', 'lctl', 'mount.sheen']
    custom_target(name, output: name, command: ['ln', '-sf', 'sheen', '@OUTPUT@'], depends: sheen,
      build_by_default: true)
  endforeach
  prefix = get_option('prefix')
  meson.add_install_script('scripts/install-links', prefix / get_option('bindir'), prefix / get_option('sbindir'))
  meson.add_install_script('scripts/install-shared', sheen, prefix, prefix / get_option('bindir'))
endforeach

executable('yardstick', 'bench/yardstick.c', c_args: '-U_GNU_SOURCE', dependencies: threads,
  build_by_default: false)
executable('realwork', sources['work'], dependencies: core, build_by_default: false)
executable('fleet', sources['fleet'], dependencies: core, build_by_default: false)
executable('delay', 'bench/delay.c', dependencies: core, build_by_default: false)
executable('ceiling', 'bench/ceiling/ceiling.c', 'bench/ceiling/memory.c', 'bench/ceiling/wire.c', dependencies: core,
  build_by_default: false)

# Each test program is named after its file: tests/base/test_tree.c becomes base-test_tree.
if get_option('tests')
  cmocka = dependency('cmocka')
  testing = declare_dependency(include_directories: include_directories('tests'), dependencies: [core, cmocka])
  support = []
  if sources['support'].length() > 0
    support = static_library('support', sources['support'], dependencies: testing, build_by_default: false)
  endif

  foreach file : sources['unit']
    # The simulation's own objects take the place of the library's threads, clocks and sockets.
    files = file.startswith('tests/sim/') ? [file, sources['sim']] : [file]
    executable(file.substring(6, -2).replace('/', '-'), files, link_with: support, dependencies: testing,
      build_by_default: false)
  endforeach
  foreach file : sources['tools']
    needs = fs.stem(file) in ['bucket', 'knock', 'meddle', 'plant', 'requests', 'rude', 'stored', 'trespass', 'versions'] ? core : threads
    executable('tool-' + fs.stem(file), file, dependencies: needs, build_by_default: false,
      link_args: fs.stem(file) == 'nfs' ? ['-lnfs'] : [])
  endforeach
  foreach file : sources['fuzz']
    if get_option('fuzz')
      executable(fs.stem(file), file, link_args: '-fsanitize=fuzzer', link_with: support, dependencies: testing,
        build_by_default: false)
    else
      # Never built; it puts the file in compile_commands.json for the linter.
      static_library(fs.stem(file), file, dependencies: testing, build_by_default: false)
    endif
  endforeach
endif
