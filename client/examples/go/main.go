// Solves a batch, with generated stubs alone, on the server whose address is the argument.
package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"google.golang.org/grpc"

	pb "example/linalgdpb"
)

const systems = 300_000

// tensor holds float64 elements in row-major order, as little-endian bytes.
func tensor(elements []float64, shape ...int64) *pb.Tensor {
	data := make([]byte, 0, 8*len(elements))
	for _, element := range elements {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(element))
	}
	return &pb.Tensor{Dtype: pb.DType_DTYPE_FLOAT64, Shape: shape, Data: data}
}

func element(t *pb.Tensor, index int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(t.Data[8*index:]))
}

func run(address string) error {
	// Without MaxCallRecvMsgSize, gRPC refuses a reply over 4 MiB.
	// Dial works with any grpc-go; since 1.63, NewClient is preferred.
	connection, err := grpc.Dial(address, grpc.WithInsecure(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))
	if err != nil {
		return err
	}
	defer connection.Close()

	// One matrix is broadcast over a stack of vectors.
	var b []float64
	for i := 0; i < systems; i++ {
		b = append(b, 9, 8)
	}
	request := &pb.ComputeRequest{Operation: &pb.ComputeRequest_Solve{Solve: &pb.Solve{
		A:      tensor([]float64{3, 1, 1, 2}, 2, 2),
		B:      tensor(b, systems, 2),
		Vector: true,
	}}}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	reply, err := pb.NewLinearAlgebraServiceClient(connection).Compute(ctx, request)
	if err != nil {
		return err
	}
	// A bad matrix is a result, not an error of the call.
	if reply.FailureCount > 0 {
		return fmt.Errorf("%d matrices failed, first %v", reply.FailureCount, reply.Failures[0])
	}
	x, last := reply.Outputs["x"], 2*(systems-1)
	fmt.Printf("%d bytes; the last x is %.6g %.6g\n", len(x.Data), element(x, last), element(x, last+1))
	return nil
}

func main() {
	address := "localhost:50051"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	if err := run(address); err != nil {
		log.Fatal(err)
	}
}
