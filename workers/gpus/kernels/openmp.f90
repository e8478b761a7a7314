program canary
  use omp_lib
  logical :: on_host
  on_host = .true.
  !$omp target map(from: on_host)
  on_host = omp_is_initial_device()
  !$omp end target
  if (on_host) error stop "error: the test kernel ran on the host"
  print *, "The test kernel ran on the GPU."
end program canary
