add_subdirectory(device)
add_subdirectory(host)
