cmake_minimum_required(VERSION 3.20...4.0)
project(abm_sandwich LANGUAGES CXX)

set(SANITIZE "" CACHE STRING "Build sanitize_engines with these sanitizers, in place of the module")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Fused multiply-adds would make a seed's curves depend on the processor.
if(MSVC)
  add_compile_options(/fp:precise /bigobj /utf-8 $<$<CXX_COMPILER_ID:Clang>:/clang:-ffp-contract=off>)
else()
  add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra)
endif()
if(SANITIZE)
  add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

# The epiworldpy wheel carries epiworld's headers.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.util import find_spec; print(find_spec('epiworldpy').origin, end='')"
  OUTPUT_VARIABLE epiworldpy_init
  COMMAND_ERROR_IS_FATAL ANY)
get_filename_component(epiworldpy_folder "${epiworldpy_init}" DIRECTORY)

add_library(engines STATIC workers.cpp counts/engine.cpp counts/many_contacts.cpp agents/engine.cpp)
target_include_directories(engines PUBLIC .)
target_include_directories(engines SYSTEM PRIVATE "${epiworldpy_folder}/include")
target_link_libraries(engines PUBLIC Threads::Threads)

# One copy of the counts kernel, for registers of `width` doubles, with the flags that follow.
function(add_kernel width)
  set(kernel kernel_${width}_wide)
  add_library(${kernel} OBJECT counts/kernel.cpp counts/sampler.cpp)
  target_include_directories(${kernel} PRIVATE .)
  target_compile_definitions(${kernel} PRIVATE SANDWICH_WIDTH=${width} SANDWICH_KERNEL=${kernel}
                                               SANDWICH_SAMPLER=sampler_${width}_wide)
  target_compile_options(${kernel} PRIVATE ${ARGN})
  target_sources(engines PRIVATE $<TARGET_OBJECTS:${kernel}>)
endfunction()

add_kernel(1)
include(CheckCXXSymbolExists)
# GCC and Clang define these, clang-cl included. MSVC, which has no vector extensions, does not.
check_cxx_symbol_exists(__aarch64__ cstddef IS_ARM64)
check_cxx_symbol_exists(__x86_64__ cstddef IS_X86_64)
if(IS_ARM64)
  add_kernel(2)
  target_compile_definitions(engines PRIVATE SANDWICH_NEON_KERNEL)
# On Windows, GCC does not align the stack for AVX.
elseif(IS_X86_64 AND NOT (WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"))
  # Without these options, GCC does not interleave the work on a pair of registers.
  set(interleave -fschedule-insns -fsched-pressure -frename-registers)
  add_kernel(2 -msse4.2)
  target_compile_options(kernel_2_wide PRIVATE "$<$<CXX_COMPILER_ID:GNU>:${interleave}>")
  add_kernel(4 -mavx2)
  add_kernel(8 -mavx512f -mavx512dq)
  target_compile_definitions(engines PRIVATE SANDWICH_X86_KERNELS)
else()
  message(WARNING "Only the scalar kernel is built. For the vector ones, use Clang or clang-cl.")
endif()

if(SANITIZE)
  add_executable(sanitize_engines sanitize_engines.cpp)
  target_link_libraries(sanitize_engines PRIVATE engines)
else()
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS bindings.cpp)
  target_link_libraries(_core PRIVATE engines)
  install(TARGETS _core DESTINATION abm_sandwich)
endif()
