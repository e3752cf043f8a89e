# A HIP project with one test. It knows nothing of rocjitsu; docs/ci.md has the commands that run it.
cmake_minimum_required(VERSION 3.21)
project(share LANGUAGES CXX)
enable_testing()

add_executable(share ../share.hip)
set_source_files_properties(../share.hip PROPERTIES LANGUAGE CXX)
# Line tables let reports name source lines, and do not change the code.
target_compile_options(share PRIVATE -xhip -O2 -gline-tables-only --offload-arch=gfx950)

# CMake puts the emulator in front of a command only if it names a target.
add_test(NAME share COMMAND share)
