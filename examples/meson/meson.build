project('app', 'c', meson_version: '>=0.57', default_options: ['buildtype=release'])

nav_c = custom_target('nav', input: 'nav.toml', depfile: 'nav.d',
  output: ['nav.h', 'nav_part_0.c', 'nav_part_1.c'],
  command: [find_program('einsmith'), 'generate', '@INPUT@', '-o', '@OUTDIR@',
            '--parts=2', '--all-targets', '--cpu', host_machine.cpu_family(),
            '--depfile', '@DEPFILE@'])
nav = static_library('nav', nav_c, c_args: ['-ffunction-sections', '-fdata-sections'])
nav_dep = declare_dependency(link_with: nav, sources: nav_c[0])

executable('app', 'main.c', dependencies: nav_dep)
