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
  add_compile_options(/fp:precise /bigobj /utf-8)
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

add_library(engines STATIC workers.cpp counts/engine.cpp agents/engine.cpp)
target_include_directories(engines PUBLIC .)
target_include_directories(engines SYSTEM PRIVATE "${epiworldpy_folder}/include")
target_link_libraries(engines PUBLIC Threads::Threads)

# One copy of the counts kernel, compiled with the flags that follow `lanes`.
function(add_kernel lanes)
  set(kernel kernel_${lanes}_wide)
  add_library(${kernel} OBJECT counts/kernel.cpp counts/sampler.cpp)
  target_include_directories(${kernel} PRIVATE .)
  target_compile_definitions(${kernel} PRIVATE SANDWICH_LANES=${lanes} SANDWICH_KERNEL=${kernel}
                                               SANDWICH_SAMPLER=sampler_${lanes}_wide)
  target_compile_options(${kernel} PRIVATE ${ARGN})
  target_sources(engines PRIVATE $<TARGET_OBJECTS:${kernel}>)
endfunction()

add_kernel(1)
include(CheckCXXSourceCompiles)
check_cxx_source_compiles(
  "#include <immintrin.h>\nint main() { return __builtin_cpu_supports(\"avx512dq\"); }"
  HAS_X86_DISPATCH)
check_cxx_source_compiles(
  "#include <arm_neon.h>\nint main() { return vaddvq_u64(uint64x2_t{} & uint64x2_t{}); }" HAS_NEON)
if(HAS_NEON AND NOT WIN32)
  add_kernel(2)
  target_compile_definitions(engines PRIVATE SANDWICH_NEON_KERNEL)
elseif(HAS_X86_DISPATCH AND NOT WIN32)
  add_kernel(2 -msse4.2)
  add_kernel(4 -mavx2)
  add_kernel(8 -mavx512f -mavx512dq)
  target_compile_definitions(engines PRIVATE SANDWICH_X86_KERNELS)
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
