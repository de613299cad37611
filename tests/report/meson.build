executable('report-driver', 'driver.c', dependencies: report)
