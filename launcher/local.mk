noinst_LTLIBRARIES += liblauncher.la
liblauncher_la_SOURCES = \
  launcher/binding.cc launcher/binding.h \
  launcher/engine.cc launcher/engine.h \
  launcher/handover.cc launcher/handover.h \
  launcher/host_handout.cc launcher/host_handout.h \
  launcher/host_list.cc launcher/host_list.h \
  launcher/host_names.cc launcher/host_names.h \
  launcher/hosts.cc launcher/hosts.h \
  launcher/local_job.cc launcher/local_job.h \
  launcher/pmi_server.cc launcher/pmi_server.h \
  launcher/processes.cc launcher/processes.h \
  launcher/request.cc launcher/request.h \
  launcher/streams.cc launcher/streams.h \
  launcher/verdict.cc launcher/verdict.h \
  launcher/words.cc launcher/words.h

bin_PROGRAMS += launcher/oshrun
launcher_oshrun_SOURCES = launcher/main.cc
launcher_oshrun_LDADD = liblauncher.la libpmiwire.la libbase.la $(HWLOC_LIBS)
dist_man_MANS += launcher/oshrun.1
