cmake_minimum_required(VERSION 3.24)
project(pyqa_kernels LANGUAGES CXX)

option(PYQA_CUDA "Build the CUDA kernels when nvcc is found" ON)
option(PYQA_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(csrc)
set(options -Wall -Wextra -fno-math-errno -fno-strict-aliasing -ffp-contract=fast)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${options}>")

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)
link_libraries(Threads::Threads)

if(PYQA_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-O1;-g1>")
  add_link_options(${sanitizers})
endif()

pybind11_add_module(_native NO_EXTRAS csrc/bindings.cpp csrc/common/array.cpp csrc/common/scratch.cpp
                    csrc/common/threads.cpp csrc/plan/plan.cpp)

# Add instruction sets from the lowest up. The linker keeps the first copy of a shared inline
# function, so that no set can end up calling code built for a higher one.
file(GLOB cpu_sources CONFIGURE_DEPENDS csrc/*/*cpu.cpp)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # This pass keeps the int8 product's sums twice, as floats and as integers, and so spills them.
  set_source_files_properties(csrc/common/multiply_cpu.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-pre)
endif()
function(add_instruction_set name)
  add_library(${name} OBJECT ${cpu_sources})
  target_compile_definitions(${name} PRIVATE PYQA_ISA=${name})
  target_compile_options(${name} PRIVATE ${ARGN})
  target_sources(_native PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

add_instruction_set(baseline) # SSE2 on x86-64, NEON on Arm
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_instruction_set(avx2 ${avx2})
  add_instruction_set(avx512 ${avx512})
  add_instruction_set(avx512_bf16 ${avx512} -mavx512bf16 -mavx512vnni)
endif()

if(PYQA_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(PYQA_CUDA AND CMAKE_CUDA_COMPILER)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual 80-real 90)
  endif()
  enable_language(CUDA)
  file(GLOB cuda_sources CONFIGURE_DEPENDS csrc/*/*.cu)
  target_sources(_native PRIVATE ${cuda_sources})
  target_compile_definitions(_native PRIVATE PYQA_WITH_CUDA)
  # Linked statically, the module imports on machines with no CUDA libraries.
  set_target_properties(_native PROPERTIES CUDA_RUNTIME_LIBRARY Static
                                           CUDA_ARCHITECTURES "${CMAKE_CUDA_ARCHITECTURES}")
endif()
