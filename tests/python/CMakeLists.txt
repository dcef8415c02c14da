# The Python package, installed from a wheel. scripts/test installs the Python for it.
set(python ${PROJECT_SOURCE_DIR}/build/python/bin/python)
set(folder ${CMAKE_CURRENT_BINARY_DIR})
if(NOT ROC_SHMEM_PLATFORM STREQUAL "cpu" OR ROC_SHMEM_SANITIZE)
  rs_skipped_test(python "its tests need the cpu platform, and no sanitizer")
  return()
endif()
set(with_python ${CMAKE_CURRENT_SOURCE_DIR}/with-python ${python})

function(python_test name)
  add_test(NAME python.${name} COMMAND ${with_python} ${ARGN})
  set_tests_properties(python.${name} PROPERTIES FIXTURES_REQUIRED python_package LABELS python TIMEOUT 300
                       SKIP_RETURN_CODE 77 ENVIRONMENT 
                       "PYTHONPATH=${folder}/site;PYTHONDONTWRITEBYTECODE=1;TORCH_EXTENSIONS_DIR=${folder}/extensions")
endfunction()

add_test(NAME python.install COMMAND ${with_python} ${CMAKE_CURRENT_SOURCE_DIR}/install ${python} ${folder}
                                     -Ccmake.define.ROC_SHMEM_PLATFORM=cpu -Ccmake.define.ROC_SHMEM_WERROR=${ROC_SHMEM_WERROR})
set_tests_properties(python.install PROPERTIES FIXTURES_SETUP python_package LABELS python TIMEOUT 900 COST 100
                                               SKIP_RETURN_CODE 77)

set(job ${PROJECT_SOURCE_DIR}/tests/support/run-job --pes 3)
set(pytest ${python} -m pytest -x -q -rs)
python_test(first_array ${job} -- ${python} ${CMAKE_CURRENT_SOURCE_DIR}/first_array.py)
python_test(first_job ${job} -- ${python} ${CMAKE_CURRENT_SOURCE_DIR}/first_job.py)
python_test(api.ipc env ROC_SHMEM_HEAP=host ${job} -- ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_api.py)
python_test(api.mi300x env ROC_SHMEM_CPU_GPU=mi300x ${job} --route mixed -- ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_api.py)
python_test(jobs env ROC_SHMEM_CPU_DEVICES=2 ${job} -- ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_jobs.py)
python_test(torch_backend ${python} -c "import roc_shmem.torch")
set_tests_properties(python.torch_backend PROPERTIES FIXTURES_SETUP torch_backend COST 100)
python_test(torch ${job} --route mixed -- ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_torch.py)
foreach(name ep examples processes)
  python_test(${name} ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endforeach()
set_property(TEST python.torch python.examples python.processes APPEND PROPERTY FIXTURES_REQUIRED torch_backend)

# These take two minutes, and so run only when asked for.
function(slow_torch_test name fixture)
  python_test(torch_${name} ${ARGN})
  set_property(TEST python.torch_${name} APPEND PROPERTY FIXTURES_REQUIRED ${fixture})
  set_property(TEST python.torch_${name} APPEND PROPERTY LABELS slow_torch)
endfunction()
slow_torch_test(device torch_backend ${python} ${CMAKE_CURRENT_SOURCE_DIR}/torch_device.py)
set_tests_properties(python.torch_device PROPERTIES FIXTURES_SETUP torch_device)
foreach(route ipc mixed)
  slow_torch_test(streams.${route} torch_device ${job} --route ${route} -- ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_torch_streams.py)
endforeach()
slow_torch_test(lifetimes torch_device ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_torch_lifetimes.py)
slow_torch_test(training torch_backend ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_torch_training.py)
