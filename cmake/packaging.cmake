# What `cmake --install` puts in place, and the Debian packages that `cpack` makes of it. The program
# and the modules name their components where they are built.

install(FILES include/factord/merger.h DESTINATION include/factord COMPONENT server)
install(DIRECTORY proto/factord/v1 DESTINATION share/factord/proto/factord COMPONENT server)
install(FILES helm/factord/files/alerts.yaml helm/factord/files/dashboard.json
        DESTINATION share/factord COMPONENT server)
install(FILES README.md DESTINATION share/doc/factord COMPONENT server)
install(DIRECTORY docs DESTINATION share/doc/factord COMPONENT server)
install(FILES packaging/factord.service DESTINATION lib/systemd/system COMPONENT server)

# In a wheel all that lies in the Python package, and this script starts the program there.
if(SKBUILD)
  install(PROGRAMS python/command.py DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME factord)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The factord project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Server that trains and serves sparse recommendation models")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEB_COMPONENT_INSTALL ON)
# Left to find just one, CPack would drop that component's settings below.
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION database)

set(CPACK_DEBIAN_SERVER_PACKAGE_NAME factord)
set(CPACK_DEBIAN_SERVER_DESCRIPTION "The server and its command line, with a systemd unit.")
set(CPACK_DEBIAN_SERVER_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_SERVER_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_SERVER_PACKAGE_CONTROL_EXTRA
    "${PROJECT_SOURCE_DIR}/packaging/postinst" "${PROJECT_SOURCE_DIR}/packaging/prerm")

# CUDA's libraries come from NVIDIA in many ways, so no package is named for them.
set(CPACK_DEBIAN_CUDA_PACKAGE_NAME factord-cuda)
set(CPACK_DEBIAN_CUDA_DESCRIPTION
    "The module for NVIDIA GPUs. It needs the driver, and cuBLAS and cuSPARSE of CUDA ${CUDAToolkit_VERSION_MAJOR}.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "factord (= ${PROJECT_VERSION})")

include(CPack)
