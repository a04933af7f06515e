// A library that another one needs, as cuBLAS needs cuBLASLt.
extern "C" int mock_part() { return 0; }
