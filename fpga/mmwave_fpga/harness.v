// The top for synthesis. Every port of the core meets a flip-flop here, as it would in a host, so
// that the reported clock covers the paths through the ports too. It is not for use as a wrapper:
// a plain register breaks the handshakes.
module harness (
    input clock,
    input [37:0] pins_in,
    output reg [20:0] pins_out
);
  reg [37:0] driven;
  wire [20:0] sampled;

  always @(posedge clock) begin
    driven <= pins_in;
    pins_out <= sampled;
  end

  deepia_core dut (
      .aclk(clock),
      .s_axis_parameters_tdata(driven[15:0]),
      .s_axis_inputs_tdata(driven[31:16]),
      .s_axis_parameters_tvalid(driven[32]),
      .s_axis_parameters_tlast(driven[33]),
      .s_axis_inputs_tvalid(driven[34]),
      .s_axis_inputs_tlast(driven[35]),
      .m_axis_result_tready(driven[36]),
      .aresetn(driven[37]),
      .m_axis_result_tdata(sampled[15:0]),
      .m_axis_result_tvalid(sampled[16]),
      .m_axis_result_tlast(sampled[17]),
      .s_axis_parameters_tready(sampled[18]),
      .s_axis_inputs_tready(sampled[19]),
      .framing_error(sampled[20])
  );
endmodule
